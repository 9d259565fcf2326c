package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// Reserve books the pod's room in the ledger until the watch shows it bound.
func (pl *kubeletAdmission) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, nodeName string) *fwk.Status {
	s, err := readState(state)
	if err != nil {
		return nil // PreFilter skipped the pod
	}
	if state.IsPodGroupSchedulingCycle() {
		// Filter's verdict stands for a trial, from which victims may be missing that the ledger still has.
		delete(pl.gang.unplaced, pod.UID)
		pl.ledger.ReserveAnyway(s.candidate, nodeName, pl.clock.Now())
		return nil
	}
	pl.gang = gangTrial{}
	if pl.args.Mode == config.Audit {
		if refusal := pl.ledger.ReserveAnyway(s.candidate, nodeName, pl.clock.Now()); refusal != nil {
			pl.metrics.refused(config.Audit, refusal)
			pl.reportWouldRefuse(pod, refusal)
		}
		return nil
	}
	tight, refusal := pl.ledger.Reserve(s.candidate, nodeName, pl.clock.Now())
	s.tight = tight
	return pl.refuseChosenNode(refusal)
}

func (pl *kubeletAdmission) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	pl.ledger.Unreserve(pod.UID, pl.clock.Now())
	pl.alarm.reset()
}

// PreBindPreFlight asks for PreBind only when room is tight, because the
// scheduler then spends an API write on the pod's nominatedNodeName.
func (pl *kubeletAdmission) PreBindPreFlight(_ context.Context, state fwk.CycleState, _ *v1.Pod, _ string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	if s, err := readState(state); err != nil || !s.tight {
		return &fwk.PreBindPreFlightResult{AllowParallel: true}, fwk.NewStatus(fwk.Skip)
	}
	// The look is worth most after the others, of which volume binding can take minutes.
	return &fwk.PreBindPreFlightResult{AllowParallel: false}, nil
}

// PreBind looks again at what has reached the node since Reserve.
func (pl *kubeletAdmission) PreBind(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodeName string) *fwk.Status {
	s, err := readState(state)
	if err != nil || !s.tight {
		return nil
	}
	return pl.refuseChosenNode(pl.ledger.Recheck(s.candidate, nodeName, pl.clock.Now()))
}

func (pl *kubeletAdmission) refuseChosenNode(refusal *judge.Refusal) *fwk.Status {
	pl.alarm.reset()
	if refusal == nil {
		return nil
	}
	pl.metrics.refused(config.Enforce, refusal)
	return fwk.NewStatus(statusCode(refusal), refusal.Summary()+" ("+refusal.Detail()+")")
}
