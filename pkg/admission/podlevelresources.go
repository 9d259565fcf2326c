package admission

import (
	"k8s.io/apimachinery/pkg/util/version"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonPodLevel = "PodLevelResourcesNotSupported"

var podLevelRule = Rule{
	Reason:    reasonPodLevel,
	Handler:   "lifecycle.podFeaturesAdmitHandler",
	Since:     version.MajorMinor(1, 34),
	Pattern:   `podlevelresources feature gate is disabled|pod-level resources are not supported` + restOfLine,
	Cause:     causes.Unsupported,
	Remedy:    selectCapableNodes,
	KnownFrom: "the node's OS",
	concerns:  resourcehelper.IsPodLevelResourcesSet,
	check:     checkPodLevelResources,
	blame:     always(Lack, TraitPodLevelResources),
}

// checkPodLevelResources mirrors the pod features handler. A Linux kubelet has
// them unless its feature gate is turned off, which only a rejection shows.
func checkPodLevelResources(k *Kubelet, needs *Needs) *Rejection {
	if k.isLinux() || !resourcehelper.IsPodLevelResourcesSet(needs.pod) {
		return nil
	}
	return &Rejection{Reason: reasonPodLevel, message: "pod-level resources are not supported on Windows"}
}
