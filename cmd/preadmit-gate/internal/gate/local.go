package gate

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// localLabel marks a configuration that --local may replace or delete.
const localLabel = "preadmit.io/local"

// localConfiguration is the chart's, but for a gate that has no pod to exempt.
// A test holds the two together.
func localConfiguration(name, url string) *admissionv1.ValidatingWebhookConfiguration {
	rule := func(operation admissionv1.OperationType, resources ...string) admissionv1.RuleWithOperations {
		return admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: resources},
		}
	}
	hook := func(name string, rules ...admissionv1.RuleWithOperations) admissionv1.ValidatingWebhook {
		return admissionv1.ValidatingWebhook{
			Name: name + ".preadmit.io", ClientConfig: admissionv1.WebhookClientConfig{URL: &url}, Rules: rules,
			FailurePolicy: new(admissionv1.Ignore), TimeoutSeconds: new(int32(1)),
			SideEffects: new(admissionv1.SideEffectClassNoneOnDryRun), AdmissionReviewVersions: []string{"v1"},
		}
	}
	bindings := hook("bindings", rule(admissionv1.Create, "pods/binding", "bindings"), rule(admissionv1.Update, "pods/resize"))
	nodeName := hook("node-name", rule(admissionv1.Create, "pods"))
	nodeName.MatchConditions = []admissionv1.MatchCondition{{Name: "has-a-node", Expression: "has(object.spec.nodeName) && object.spec.nodeName != ''"}}
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{localLabel: "true"}},
		Webhooks:   []admissionv1.ValidatingWebhook{bindings, nodeName},
	}
}
