package trace

import (
	"cmp"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/strictjson"
)

// DefaultRequestDeadline is how long the API server gives a creation, webhooks and all.
const DefaultRequestDeadline = 34 * time.Second

// MutatingWebhook changes pods as they are created. With a namespace, it sees only that one.
type MutatingWebhook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Selector chooses pods by label.
	Selector string `json:"selector,omitempty"`
	// Requests replaces those of each container, and scales its limits along, as a vertical autoscaler does.
	Requests v1.ResourceList `json:"requests,omitempty"`
	// Inject adds containers. One with restartPolicy Always becomes a native sidecar.
	Inject []v1.Container `json:"inject,omitempty"`

	Latency *Delay `json:"latency,omitempty"`
	// TimeoutSeconds and FailurePolicy have the API's defaults, 10 and Fail.
	TimeoutSeconds int32                         `json:"timeoutSeconds,omitempty"`
	FailurePolicy  admissionv1.FailurePolicyType `json:"failurePolicy,omitempty"`
}

func (t *Trace) addWebhook(doc document.Document) error {
	var w MutatingWebhook
	if err := strictjson.Unmarshal(doc.JSON, &w); err != nil {
		return doc.Locate(err)
	}
	w.Latency = cmp.Or(w.Latency, Exactly(0))
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, 10)
	w.FailurePolicy = cmp.Or(w.FailurePolicy, admissionv1.Fail)
	t.Webhooks = append(t.Webhooks, w)
	return doc.Locate(w.validate())
}

func (w *MutatingWebhook) validate() error {
	policies := []admissionv1.FailurePolicyType{admissionv1.Fail, admissionv1.Ignore}
	_, err := labels.Parse(w.Selector)
	switch {
	case w.Name == "":
		return field.Required(field.NewPath("metadata", "name"), "")
	case err != nil:
		return field.Invalid(field.NewPath("selector"), w.Selector, err.Error())
	case w.TimeoutSeconds < 1 || w.TimeoutSeconds > 30:
		return field.Invalid(field.NewPath("timeoutSeconds"), w.TimeoutSeconds, "must be between 1 and 30")
	case !slices.Contains(policies, w.FailurePolicy):
		return field.NotSupported(field.NewPath("failurePolicy"), w.FailurePolicy, policies)
	}
	// What it adds must make a valid pod.
	sample := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "sample"}, Spec: v1.PodSpec{Containers: []v1.Container{{Name: "the-pods-own", Image: "any"}}}}
	w.Mutate(sample)
	return Prepare(sample)
}

// Selects reports whether the webhook is called for a pod.
func (w *MutatingWebhook) Selects(pod *v1.Pod) bool {
	selector, _ := labels.Parse(w.Selector) // checked when the trace was read
	return cmp.Or(w.Namespace, pod.Namespace) == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

// Mutate changes the pod in place.
func (w *MutatingWebhook) Mutate(pod *v1.Pod) {
	for i := range pod.Spec.Containers {
		setRequests(&pod.Spec.Containers[i].Resources, w.Requests)
	}
	for _, container := range w.Inject {
		into := &pod.Spec.Containers
		if container.RestartPolicy != nil {
			into = &pod.Spec.InitContainers
		}
		if !slices.ContainsFunc(*into, func(c v1.Container) bool { return c.Name == container.Name }) {
			*into = append(*into, *container.DeepCopy())
		}
	}
}

func setRequests(resources *v1.ResourceRequirements, requests v1.ResourceList) {
	for name, request := range requests {
		if limit, limited := resources.Limits[name]; limited {
			ratio := 1.0
			if old := resources.Requests[name]; !old.IsZero() {
				ratio = limit.AsApproximateFloat64() / old.AsApproximateFloat64()
			}
			limit.SetMilli(int64(ratio * float64(request.MilliValue())))
			resources.Limits[name] = limit
		}
		if resources.Requests == nil {
			resources.Requests = v1.ResourceList{}
		}
		resources.Requests[name] = request.DeepCopy()
	}
}
