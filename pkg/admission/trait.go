package admission

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Trait is the thing about a pod that a kubelet objects to.
type Trait struct {
	Kind TraitKind
	// Name tells apart the traits of one kind.
	Name string
}

// TraitKind is a kind of trait. The kinds are listed from the widest set of pods to the narrowest.
type TraitKind int

const (
	// TraitAny is every pod.
	TraitAny TraitKind = iota
	// TraitEvictable is every pod that is not critical.
	TraitEvictable
	// TraitFragile is an evictable BestEffort pod that does not tolerate memory pressure.
	TraitFragile
	// TraitPodLevelResources is a pod that sets pod-level resources.
	TraitPodLevelResources
	// TraitAppArmor is a pod that asks for a profile.
	TraitAppArmor
	// TraitSysctl is a pod that sets the named sysctl.
	TraitSysctl
	// TraitDevice is a pod that asks for the named extended resource.
	TraitDevice
	// TraitAligned is a pod that asks the resource managers for the same CPUs, memory and devices.
	TraitAligned
	// TraitHostPorts is a pod with just the same host ports.
	TraitHostPorts
	// TraitController is a pod of the same controller and revision.
	TraitController
)

// Has reports whether the pod has the trait.
func (n *Needs) Has(trait Trait) bool {
	switch trait.Kind {
	case TraitAny:
		return true
	case TraitEvictable:
		return !n.critical
	case TraitFragile:
		return !n.critical && n.fragile
	case TraitPodLevelResources:
		return resourcehelper.IsPodLevelResourcesSet(n.pod)
	case TraitDevice:
		return n.aligned.Total(v1.ResourceName(trait.Name)) > 0
	case TraitAligned, TraitHostPorts, TraitController:
		return trait == n.trait(trait.Kind)
	default:
		return slices.Contains(n.capabilities, trait)
	}
}

// trait returns the pod's trait of a kind of which a pod has only one.
func (n *Needs) trait(kind TraitKind) Trait {
	switch kind {
	case TraitAligned:
		return Trait{Kind: kind, Name: n.aligned.shape()}
	case TraitHostPorts:
		return Trait{Kind: kind, Name: fmt.Sprint(hostPortsOf(n.pod))}
	case TraitController:
		return Trait{Kind: kind, Name: revisionOf(n.pod)}
	default:
		return Trait{Kind: kind}
	}
}

// revisionOf is equal for the pods of one controller and revision. It has the
// namespace in it, because a pod in any namespace may name any owner.
func revisionOf(pod *v1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return string(pod.UID)
	}
	return pod.Namespace + "/" + string(owner.UID) + "/" + pod.Labels[appsv1.ControllerRevisionHashLabelKey]
}

// Describe names the pods that have the trait, for a log.
func (t Trait) Describe() string {
	switch t.Kind {
	case TraitAny:
		return "all pods"
	case TraitEvictable:
		return "pods that are not critical"
	case TraitFragile:
		return "BestEffort pods"
	case TraitPodLevelResources:
		return "pods with pod-level resources"
	case TraitAppArmor:
		return "pods with an AppArmor profile"
	case TraitSysctl:
		return "pods with the sysctl " + t.Name
	case TraitDevice:
		return "pods that ask for " + t.Name
	case TraitAligned:
		return "pods that ask for the same CPUs, memory and devices"
	case TraitHostPorts:
		return "pods with the same host ports"
	default:
		return "pods of the same controller"
	}
}

// IsConfigured reports whether a kubelet's configuration decides the trait, so
// that its siblings are likely to agree.
func (t Trait) IsConfigured() bool {
	return t.Kind == TraitSysctl || t.Kind == TraitAppArmor || t.Kind == TraitPodLevelResources
}

// Rejection returns what a kubelet says if it lacks the sysctl or the AppArmor support that the trait names.
func (t Trait) Rejection() *Rejection {
	if t.Kind == TraitAppArmor {
		return &Rejection{Reason: reasonAppArmor, message: "Cannot enforce AppArmor: AppArmor is not enabled on the host"}
	}
	return &Rejection{Reason: reasonSysctl, message: fmt.Sprintf("forbidden sysctl: %q not allowlisted", t.Name)}
}
