package admission

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/causes"
)

var supplementalGroupsRule = Rule{
	Reason:    "SupplementalGroupsPolicyNotSupported",
	Handler:   "lifecycle.predicateAdmitHandler",
	Since:     version.MajorMinor(1, 33),
	Pattern:   `supplementalgroupspolicy=strict is not supported` + restOfLine,
	Cause:     causes.Unsupported,
	Remedy:    selectCapableNodes,
	KnownFrom: "the node's status.features",
	concerns:  wantsStrictGroups,
	check:     checkSupplementalGroups,
}

// checkSupplementalGroups mirrors the predicate handler. Support comes from the container runtime.
func checkSupplementalGroups(k *Kubelet, needs *Needs) *Rejection {
	if !wantsStrictGroups(needs.pod) || supportsStrictGroups(k.node) {
		return nil
	}
	return &Rejection{
		Reason:  "SupplementalGroupsPolicyNotSupported",
		message: "SupplementalGroupsPolicy=Strict is not supported in this node",
	}
}

func wantsStrictGroups(pod *v1.Pod) bool {
	context := pod.Spec.SecurityContext
	return context != nil && ptr.Deref(context.SupplementalGroupsPolicy, "") == v1.SupplementalGroupsPolicyStrict
}

func supportsStrictGroups(node *v1.Node) bool {
	return node.Status.Features != nil && ptr.Deref(node.Status.Features.SupplementalGroupsPolicy, false)
}
