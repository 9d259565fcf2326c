package plugin

// A PodGroup's members are placed on trial, one after another, and bound only
// if enough of them fit. If too few do, preemption makes a second trial with
// every possible victim gone. Neither trial changes a node's generation.

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// gangTrial is the last trial of a group. Only the scheduling goroutine uses it.
type gangTrial struct {
	group types.NamespacedName
	cycle fwk.PodGroupCycleState
	// unplaced is what Filter found for each member that has no node.
	unplaced map[types.UID]*findings
	// spared marks preemption's trial of a group that only waits.
	spared bool
}

// begin reports whether the member must fail, because its group would preempt for a mere hold.
func (t *gangTrial) begin(cycle fwk.PodGroupCycleState, pod *v1.Pod, found *findings) (spared bool) {
	if cycle == nil || pod.Spec.SchedulingGroup == nil {
		*t = gangTrial{}
		return false
	}
	if group := (types.NamespacedName{Namespace: pod.Namespace, Name: *pod.Spec.SchedulingGroup.PodGroupName}); cycle != t.cycle {
		*t = gangTrial{group, cycle, map[types.UID]*findings{}, group == t.group && t.isHeld()}
	}
	t.unplaced[pod.UID] = found
	return t.spared
}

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

// byTimeAlone has a member woken when the refusal runs out. If it were judged
// again on each change, the end of its own group's trial would wake it, for ever.
func byTimeAlone(r *judge.Refusal) *judge.Refusal {
	return &judge.Refusal{Node: r.Node, Cause: r.Cause, Rejection: r.Rejection, Until: r.Until}
}
