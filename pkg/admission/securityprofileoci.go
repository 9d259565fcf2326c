package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonOCIProfile = "SecurityProfileOCIUnsupported"

var securityProfileOCIRule = Rule{
	Reason:    reasonOCIProfile,
	Handler:   "lifecycle.securityProfileOCIAdmitHandler",
	Since:     version.MajorMinor(1, 38),
	Pattern:   `does not support seccomp profiles of type oci`,
	Cause:     causes.Unsupported,
	Remedy:    selectCapableNodes,
	KnownFrom: "the node's status.declaredFeatures",
	concerns:  wantsOCIProfile,
	check:     checkOCIProfile,
}

// checkOCIProfile reads the feature that a kubelet declares if both its gate and its runtime
// allow such profiles. With the gate off, it rejects the pod as PodFeatureUnsupported instead.
func checkOCIProfile(k *Kubelet, needs *Needs) *Rejection {
	if !slices.Contains(needs.concerned, reasonOCIProfile) || slices.Contains(k.node.Status.DeclaredFeatures, "SecurityProfileOCI") {
		return nil
	}
	return &Rejection{Reason: reasonOCIProfile, message: "The container runtime does not support seccomp profiles of type OCI"}
}

func wantsOCIProfile(pod *v1.Pod) bool {
	isOCI := func(profile *v1.SeccompProfile) bool { return profile != nil && profile.Type == "OCI" }
	for container := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		if container.SecurityContext != nil && isOCI(container.SecurityContext.SeccompProfile) {
			return true
		}
	}
	return pod.Spec.SecurityContext != nil && isOCI(pod.Spec.SecurityContext.SeccompProfile)
}
