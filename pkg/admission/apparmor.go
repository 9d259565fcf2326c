package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonAppArmor = "AppArmor"

// An older kubelet keeps such a pod Pending on its node.
var appArmorSince = version.MajorMinor(1, 31)

var appArmorRule = Rule{
	Reason:    reasonAppArmor,
	Handler:   "lifecycle.appArmorAdmitHandler",
	Since:     appArmorSince,
	Pattern:   `cannot enforce apparmor` + restOfLine,
	Cause:     causes.Unsupported,
	Remedy:    selectCapableNodes,
	KnownFrom: "your settings, or a trial pod",
	check:     checkAppArmor,
	blame:     blameAppArmor,
}

// checkAppArmor mirrors the AppArmor handler, which only Linux has. It does not
// ask whether a profile is loaded.
func checkAppArmor(k *Kubelet, needs *Needs) *Rejection {
	trait := Trait{Kind: TraitAppArmor}
	declaredOff := k.AppArmor != nil && !*k.AppArmor
	if declaredOff && k.isLinux() && slices.Contains(needs.capabilities, trait) {
		return trait.Rejection()
	}
	return nil
}

func blameAppArmor(message string, _ *Needs) (Finding, Trait) {
	if strings.Contains(message, "profile name") {
		return OwnFault, Trait{}
	}
	return Lack, Trait{Kind: TraitAppArmor}
}

func wantsAppArmor(pod *v1.Pod) bool {
	for key, value := range pod.Annotations {
		if strings.HasPrefix(key, v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) && value != v1.DeprecatedAppArmorBetaProfileNameUnconfined {
			return true
		}
	}
	confines := func(profile *v1.AppArmorProfile) bool {
		return profile != nil && profile.Type != v1.AppArmorProfileTypeUnconfined
	}
	for container := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		if container.SecurityContext != nil && confines(container.SecurityContext.AppArmorProfile) {
			return true
		}
	}
	return pod.Spec.SecurityContext != nil && confines(pod.Spec.SecurityContext.AppArmorProfile)
}
