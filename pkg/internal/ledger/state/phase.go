package state

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/marks"
)

// These start the summary of every hold, and of every other refusal. Other copies
// of the plugin look for them in a pod's PodScheduled condition, so they must not change.
const (
	OnHold      = "node(s) on hold"
	WouldReject = "node(s) would reject a pod with "
)

// Phase is what an unbound pod's scheduler last said of it. It is read from the
// pod's status, so it survives our restart.
type Phase uint8

const (
	// Unrefused has not been found unschedulable, so its scheduler may have chosen its node already.
	Unrefused Phase = iota
	// Held is kept off some node by a hold of this plugin, or of a copy of it.
	Held
	// Refused is kept off some node by another refusal of the plugin.
	Refused
	// LacksRoom is unschedulable, and some node has too little room for it.
	LacksRoom
	// Blocked is unschedulable for other reasons only.
	Blocked
	// Withdrawn is gated, being deleted or a placeholder, so no scheduler will bind it.
	Withdrawn
	// phases is the number of phases.
	phases
)

var lacksRoomPattern = regexp.MustCompile(`Insufficient |Too many pods|have free ports`)

// PhaseOf reads an unbound pod.
func PhaseOf(pod *v1.Pod) Phase {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName == marks.PlaceholderScheduler:
		return Withdrawn
	case scheduled == nil || scheduled.Reason != v1.PodReasonUnschedulable:
		return Unrefused
	case strings.Contains(scheduled.Message, OnHold):
		return Held
	case strings.Contains(scheduled.Message, WouldReject):
		return Refused
	case lacksRoomPattern.MatchString(scheduled.Message):
		return LacksRoom
	default:
		return Blocked
	}
}
