package admission

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Settings is what an operator has declared of a kubelet, and the API does not show.
type Settings struct {
	// AllowedUnsafeSysctls is nil if it is unknown, and empty if there are none.
	AllowedUnsafeSysctls []string
	// AppArmor is nil if it is unknown.
	AppArmor *bool
	// CPUGroup is the threads in a core, if the CPU manager hands out only whole cores.
	CPUGroup int64
}

// Kubelet is what a node can run, whatever room it has. It is immutable.
type Kubelet struct {
	Settings
	node            *v1.Node
	os              string
	version, kernel *version.Version
	pressure        []v1.NodeConditionType
	shuttingDown    bool
	virtual         bool
}

// NewKubelet reads a node. It keeps the object, which must not change.
func NewKubelet(node *v1.Node, settings Settings) *Kubelet {
	return &Kubelet{
		Settings:     settings,
		node:         node,
		version:      versionOf(node.Status.NodeInfo.KubeletVersion),
		kernel:       kernelOf(node),
		os:           strings.ToLower(cmp.Or(node.Status.NodeInfo.OperatingSystem, node.Labels[v1.LabelOSStable], string(v1.Linux))),
		pressure:     pressureOf(node),
		shuttingDown: isShuttingDown(node),
		virtual:      IsVirtual(node),
	}
}

// Check returns the rejection that the pod would get even from an empty node, or nil.
func (k *Kubelet) Check(needs *Needs) *Rejection {
	if k.virtual {
		return nil
	}
	for i := range rules {
		rule := &rules[i]
		if rule.check == nil || !k.hasRule(rule) {
			continue
		}
		if rejection := rule.check(k, needs); rejection != nil {
			return rejection
		}
	}
	return nil
}

func (k *Kubelet) hasRule(rule *Rule) bool { return rule.Since == nil || k.version.AtLeast(rule.Since) }

// IsVirtual reports whether the node has no stock kubelet to judge for.
func (k *Kubelet) IsVirtual() bool { return k.virtual }

// IsHealthy reports whether an ordinary pod that stock filters allow passes Check.
func (k *Kubelet) IsHealthy() bool { return len(k.pressure) == 0 && !k.shuttingDown }

// Unknown returns those of the pod's capabilities that neither the API nor the
// settings answer for. Check gives them the benefit of the doubt.
func (k *Kubelet) Unknown(needs *Needs) (unknown []Trait) {
	for _, trait := range needs.capabilities {
		if k.IsUnknown(trait) {
			unknown = append(unknown, trait)
		}
	}
	return unknown
}

// IsUnknown reports whether the trait depends on configuration that is neither shown nor declared.
func (k *Kubelet) IsUnknown(trait Trait) bool {
	if k.virtual {
		return false
	}
	switch trait.Kind {
	case TraitSysctl:
		return k.AllowedUnsafeSysctls == nil && !k.isSafe(trait.Name)
	case TraitAppArmor:
		return k.AppArmor == nil && k.isLinux() && k.version.AtLeast(appArmorSince)
	default:
		return trait.Kind == TraitPodLevelResources && k.isLinux()
	}
}

func (k *Kubelet) isLinux() bool { return k.os == string(v1.Linux) }

// SameKubelet reports whether two versions of a node show the same kubelet in
// the same state. It leaves out labels, taints and allocatable.
func SameKubelet(a, b *v1.Node) bool {
	was := &a.Status.NodeInfo
	is := &b.Status.NodeInfo
	return was.BootID == is.BootID && was.KubeletVersion == is.KubeletVersion &&
		was.KernelVersion == is.KernelVersion && was.OperatingSystem == is.OperatingSystem &&
		slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures) &&
		supportsStrictGroups(a) == supportsStrictGroups(b) &&
		isShuttingDown(a) == isShuttingDown(b) && IsVirtual(a) == IsVirtual(b) &&
		slices.Equal(pressureOf(a), pressureOf(b))
}
