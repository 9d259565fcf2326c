package state

import (
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/taints"
)

// Placement is a pod's hard constraints on the node itself.
type Placement struct {
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration
}

// PlacementOf reads a pod.
func PlacementOf(pod *v1.Pod) Placement {
	return Placement{
		nodeName:    pod.Spec.NodeName,
		affinity:    nodeaffinity.GetRequiredNodeAffinity(pod),
		tolerations: pod.Spec.Tolerations,
	}
}

// Allows reports whether the pod may go to the node, but for taints with these keys.
func (p Placement) Allows(node *v1.Node, ignoredTaints []string) bool {
	if p.nodeName != "" && p.nodeName != node.Name {
		return false
	}
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == v1.TaintEffectPreferNoSchedule || taints.Matches(ignoredTaints, taint.Key) {
			continue
		}
		// A stored pod has comparison operators only where they are enabled.
		if !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.tolerations, taint, true) {
			return false
		}
	}
	// A term that cannot be parsed matches nothing, as in the scheduler.
	matches, _ := p.affinity.Match(node)
	return matches
}
