package diagnose

import (
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// defaultTimeout is the API's, and the longest that raises no warning by itself.
const defaultTimeout = 10 * time.Second

type podWebhook struct {
	object, name string
	timeout      time.Duration
	policy       admissionv1.FailurePolicyType
	mutating     bool
}

func (c *checker) checkWebhooks(items []inventory.Item) {
	var webhooks []podWebhook
	add := func(item inventory.Item, w admissionv1.ValidatingWebhook, mutating bool) {
		if !slices.ContainsFunc(w.Rules, coversPodCreation) {
			return
		}
		found := podWebhook{
			object:   item.GetObjectKind().GroupVersionKind().Kind + "/" + item.GetName(),
			name:     w.Name,
			mutating: mutating,
			timeout:  time.Duration(ptr.Deref(w.TimeoutSeconds, 10)) * time.Second,
			policy:   ptr.Deref(w.FailurePolicy, admissionv1.Fail),
		}
		// A manifest takes the place of what is installed.
		webhooks = slices.DeleteFunc(webhooks, func(old podWebhook) bool { return old.object == found.object && old.name == found.name })
		// One that a namespace or a pod must opt in to cannot stall the rest.
		c.Checked.Webhooks++
		if selectsAll(w.NamespaceSelector) && selectsAll(w.ObjectSelector) {
			webhooks = append(webhooks, found)
		}
	}
	for _, item := range items {
		switch o := item.Object.(type) {
		case *admissionv1.MutatingWebhookConfiguration:
			for _, w := range o.Webhooks {
				add(item, admissionv1.ValidatingWebhook{
					Name:              w.Name,
					Rules:             w.Rules,
					TimeoutSeconds:    w.TimeoutSeconds,
					FailurePolicy:     w.FailurePolicy,
					NamespaceSelector: w.NamespaceSelector,
					ObjectSelector:    w.ObjectSelector,
				}, true)
			}
		case *admissionv1.ValidatingWebhookConfiguration:
			for _, w := range o.Webhooks {
				add(item, w, false)
			}
		}
	}
	c.checkTimeouts(webhooks)
}

// checkTimeouts adds up mutating webhooks, which are called in turn. Validating ones are called together.
func (c *checker) checkTimeouts(webhooks []podWebhook) {
	const remedy = "Lower timeoutSeconds to a few seconds, and narrow the selectors."
	var inTurn, together time.Duration
	var names []string
	for _, w := range webhooks {
		names = append(names, w.name)
		if w.mutating {
			inTurn += w.timeout
		} else {
			together = max(together, w.timeout)
		}
		if w.timeout > defaultTimeout {
			c.warn(Warning{
				Check:   WebhookCanStall,
				Object:  w.object,
				Remedy:  remedy,
				Message: fmt.Sprintf("%s sees every pod, and if it hangs each creation waits %v before its failurePolicy, %s, applies", w.name, w.timeout, w.policy),
			}, "")
		}
	}
	if total := inTurn + together; total >= trace.DefaultRequestDeadline {
		c.warn(Warning{
			Check:   WebhookCanStall,
			Object:  "webhooks",
			Remedy:  remedy,
			Message: fmt.Sprintf("if %s all hang they take %v, past the request's deadline of %v, and no pod is created even under Ignore", some(names), total, trace.DefaultRequestDeadline),
		}, "")
	}
}

func coversPodCreation(rule admissionv1.RuleWithOperations) bool {
	has := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(wanted, item) })
	}
	return has(rule.APIGroups, "") && has(rule.Resources, "pods", "pods/*", "*/*") && ptr.Deref(rule.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope &&
		(slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll))
}

// selectsAll is true of a selector that only leaves some out.
func selectsAll(selector *metav1.LabelSelector) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set{})
}
