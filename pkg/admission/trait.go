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

// TraitKind is a set of pods, from the widest to the narrowest.
type TraitKind int

const (
	// TraitAny is every pod.
	TraitAny TraitKind = iota
	// TraitEvictable is every pod that is not critical.
	TraitEvictable
	// TraitFragile is an evictable BestEffort pod that does not tolerate memory pressure.
	TraitFragile
	// TraitPodLevelResources is a pod that sets them.
	TraitPodLevelResources
	// TraitAppArmor is a pod that asks for a profile.
	TraitAppArmor
	// TraitSysctl is a pod that sets the named sysctl.
	TraitSysctl
	// TraitDevice is a pod that asks for the named extended resource.
	TraitDevice
	// TraitAligned is a pod that asks the resource managers for just the same.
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

// trait returns the pod's one trait of a kind.
func (n *Needs) trait(kind TraitKind) Trait {
	switch owner := metav1.GetControllerOfNoCopy(n.pod); {
	case kind < TraitAligned:
		return Trait{Kind: kind}
	case kind == TraitAligned:
		return Trait{kind, n.aligned.shape()}
	case kind == TraitHostPorts:
		return Trait{kind, fmt.Sprint(hostPortsOf(n.pod))}
	case owner != nil:
		// Anyone may name any owner, but only in their own namespace.
		return Trait{kind, n.pod.Namespace + "/" + string(owner.UID) + "/" + n.pod.Labels[appsv1.ControllerRevisionHashLabelKey]}
	default:
		return Trait{kind, string(n.pod.UID)}
	}
}

// IsConfigured reports whether a kubelet's configuration decides the trait, so
// that its siblings are likely to agree.
func (t Trait) IsConfigured() bool {
	return t.Kind == TraitSysctl || t.Kind == TraitAppArmor || t.Kind == TraitPodLevelResources
}

// Rejection returns what a kubelet says that lacks a capability.
func (t Trait) Rejection() *Rejection {
	if t.Kind == TraitAppArmor {
		return &Rejection{Reason: reasonAppArmor, message: "Cannot enforce AppArmor: AppArmor is not enabled on the host"}
	}
	return &Rejection{Reason: reasonSysctl, message: fmt.Sprintf("forbidden sysctl: %q not allowlisted", t.Name)}
}
