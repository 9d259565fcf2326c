package causes

// Newcomer describes a pod that reached a node at about the same time as a pod
// that the kubelet rejected. A replay knows these facts, and explain infers
// them from a dump.
type Newcomer struct {
	// Static marks a static pod, or its mirror pod.
	Static bool
	// HadNodeName marks a pod that was created with its nodeName.
	HadNodeName bool
	// OfDaemonSet marks a pod that a DaemonSet controls.
	OfDaemonSet bool
	// OfOtherScheduler marks a pod whose scheduler is not the rejected pod's.
	OfOtherScheduler bool
}

// Cause says why the rejected pod's scheduler did not count the newcomer. It
// is Race if none of the facts tells.
func (n Newcomer) Cause() Cause {
	switch {
	case n.Static:
		return StaticPod
	case n.HadNodeName:
		return NodeName
	case n.OfDaemonSet:
		return DaemonSetPod
	case n.OfOtherScheduler:
		return OtherScheduler
	default:
		return Race
	}
}
