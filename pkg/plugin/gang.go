package plugin

// A PodGroup's members are placed on trial, one after another, and bound only
// if enough of them fit. If too few do, preemption makes a second trial with
// every possible victim gone. Neither trial changes a node's generation.

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
)

// gangTrial is the last trial of a group. Only the scheduling goroutine uses it.
type gangTrial struct {
	group types.NamespacedName
	cycle fwk.PodGroupCycleState
	// unplaced is what Filter found for each member that has no node.
	unplaced map[types.UID]*findings
	// spared marks preemption's trial of a group that only a hold stopped. Every
	// member fails that trial, so that nobody is evicted.
	spared bool
}

// addMember follows PreFilter for any pod. It starts a new trial if the pod's cycle is a new one.
func (t *gangTrial) addMember(cycle fwk.PodGroupCycleState, pod *v1.Pod, found *findings) {
	if cycle == nil || pod.Spec.SchedulingGroup == nil {
		*t = gangTrial{}
		return
	}
	if cycle != t.cycle {
		group := types.NamespacedName{Namespace: pod.Namespace, Name: *pod.Spec.SchedulingGroup.PodGroupName}
		// A second trial of the same group is preemption's.
		spared := group == t.group && t.isHeld()
		*t = gangTrial{group: group, cycle: cycle, unplaced: map[types.UID]*findings{}, spared: spared}
	}
	t.unplaced[pod.UID] = found
}

// isHeld reports whether a hold kept some unplaced member off a node.
func (t *gangTrial) isHeld() bool {
	for _, found := range t.unplaced {
		if found.held() {
			return true
		}
	}
	return false
}

// PodGroupPostFilter follows preemption's trial, so the next one is a new attempt.
func (pl *kubeletAdmission) PodGroupPostFilter(context.Context, fwk.PodGroupCycleState, fwk.PodGroupInfo, fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	pl.gang = gangTrial{}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}
