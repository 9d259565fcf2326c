package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/utils/ptr"
)

// Needs is what a pod asks of a kubelet beyond room. It is immutable.
type Needs struct {
	pod      *v1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	// critical marks a pod that a kubelet admits under any pressure.
	critical bool
	// fragile marks a pod that a kubelet rejects even under memory pressure alone.
	fragile      bool
	capabilities []Trait
	features     []string
	aligned      *Aligned
	// concerned lists the rules that this pod, unlike most, could break.
	concerned []string
}

// NeedsOf reads a pod as the API server stores it. It keeps the object, which must not change.
func NeedsOf(pod *v1.Pod) *Needs {
	n := &Needs{
		pod:          pod,
		affinity:     nodeaffinity.GetRequiredNodeAffinity(pod),
		critical:     kubetypes.IsCriticalPod(pod),
		fragile:      isFragile(pod),
		capabilities: CapabilitiesOf(pod),
		features:     featuresOf(pod),
		aligned:      AlignedOf(pod),
	}
	for i := range rules {
		if rules[i].concerns != nil && rules[i].concerns(pod) {
			n.concerned = append(n.concerned, rules[i].Reason)
		}
	}
	return n
}

// IsOrdinary reports whether any healthy kubelet that stock filters allow passes the pod.
func (n *Needs) IsOrdinary() bool {
	return len(n.concerned) == 0 && len(n.capabilities) == 0 && len(n.features) == 0 && !n.aligned.takesCPUs()
}

// Aligned returns what a topology manager would have to place, or nil.
func (n *Needs) Aligned() *Aligned { return n.aligned }

// Shape is equal for two pods whose needs differ only in what stock filters read.
func (n *Needs) Shape() string {
	osField := ptr.Deref(n.pod.Spec.OS, v1.PodOS{})
	osLabel := n.pod.Labels[v1.LabelOSStable]
	return fmt.Sprint(n.critical, n.fragile, n.capabilities, n.features, n.concerned, n.aligned.shape(), osField, osLabel)
}

// CapabilitiesOf returns the pod's traits that a kubelet may lack without saying so.
// That it admitted the pod proves each of them.
func CapabilitiesOf(pod *v1.Pod) []Trait {
	traits := sysctlsOf(pod)
	if wantsAppArmor(pod) {
		traits = append(traits, Trait{Kind: TraitAppArmor})
	}
	return slices.Clip(traits)
}
