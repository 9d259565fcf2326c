package admission

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/internal/causes"
)

const selectOS = "Add a nodeSelector for kubernetes.io/os."

var osLabelRule = Rule{
	Reason:    "PodOSSelectorNodeLabelDoesNotMatch",
	Handler:   "lifecycle.predicateAdmitHandler",
	Pattern:   `failed to admit pod as the \W?kubernetes.io/os` + restOfLine,
	Cause:     causes.OperatingSystem,
	Remedy:    selectOS,
	KnownFrom: "the node's OS",
	concerns:  func(pod *v1.Pod) bool { return metav1.HasLabel(pod.ObjectMeta, v1.LabelOSStable) },
}

var osFieldRule = Rule{
	Reason:    "PodOSNotSupported",
	Handler:   "lifecycle.predicateAdmitHandler",
	Pattern:   `failed to admit pod as the os field` + restOfLine,
	Cause:     causes.OperatingSystem,
	Remedy:    selectOS,
	KnownFrom: "the node's OS",
	concerns:  func(pod *v1.Pod) bool { return pod.Spec.OS != nil },
	check:     checkOS,
}

// checkOS mirrors the predicate handler's two looks at the operating system.
// The first reads the pod's label, not its node selector. No scheduler makes either.
func checkOS(k *Kubelet, needs *Needs) *Rejection {
	if os, labelled := needs.pod.Labels[v1.LabelOSStable]; labelled && os != k.os {
		return &Rejection{
			Reason:  "PodOSSelectorNodeLabelDoesNotMatch",
			message: "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label",
		}
	}
	if os := needs.pod.Spec.OS; os != nil && string(os.Name) != k.os {
		return &Rejection{Reason: "PodOSNotSupported", message: "Failed to admit pod as the OS field doesn't match node OS"}
	}
	return nil
}
