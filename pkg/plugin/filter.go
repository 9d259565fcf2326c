package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// PreFilter costs the pod, and fixes the moment at which every node is judged.
func (pl *kubeletAdmission) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if pod.Spec.NodeName != "" {
		// A bound pod is queued only to preempt for its resize, and is admitted already.
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if err := pl.feed.WaitForSync(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	pl.requests.lead()
	if pl.args.Mode == config.Enforce {
		// The factory cannot do this, because it runs before the other plugins exist.
		pl.watchPreemptionOnce.Do(pl.watchPreemption)
	}

	found := &findings{}
	pl.gang.addMember(state.GetPodGroupSchedulingCycle(), pod, found)
	if pl.gang.spared {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonHeldElsewhere)
	}

	inGang := state.IsPodGroupSchedulingCycle()
	s := &cycleState{
		candidate:    pl.ledger.Begin(pod, pl.cost(pod), pl.clock.Now()),
		findings:     found,
		inGang:       inGang,
		hypothetical: inGang,
	}
	pl.writeState(state, s)
	pl.metrics.held(s.candidate.HeldFor)
	if pl.args.Mode == config.Audit {
		return nil, fwk.NewStatus(fwk.Skip) // Reserve judges the node that stock filters choose
	}
	return nil, nil
}

// cost returns what the pod asks of a kubelet, and marks the resources that a DeviceClass can supply.
func (pl *kubeletAdmission) cost(pod *v1.Pod) *admission.Pod {
	cost := admission.NewPod(pod)
	dra := pl.handle.SharedDRAManager()
	if dra == nil {
		return cost
	}
	return cost.WithClaimable(func(name v1.ResourceName) bool {
		classes := dra.DeviceClassResolver()
		return classes != nil && classes.GetDeviceClass(name) != nil
	})
}

// Filter refuses a node whose kubelet could reject this pod, or another pod because of it.
func (pl *kubeletAdmission) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodeInfo fwk.NodeInfo) *fwk.Status {
	s, err := pl.readCurrent(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if s.spared {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonHeldElsewhere)
	}
	generation := nodeInfo.GetGeneration()
	if pl.ledger.SurelyFits(s.candidate, generation) {
		return nil
	}

	statement := pl.ledger.Recall(s.candidate, generation)
	if statement == nil {
		statement = pl.ledger.Draw(viewOf(nodeInfo, s.hypothetical), pl.clock.Now())
		if pl.ledger.SurelyFits(s.candidate, generation) {
			return nil
		}
	}
	refusal := statement.Judge(s.candidate)
	if refusal == nil {
		return nil
	}
	if !s.preempting {
		pl.noteRefusal(s, refusal)
	}
	return fwk.NewStatus(statusCode(refusal), refusal.Summary())
}

// noteRefusal reports a refusal, and has the pod woken when it ends. PostFilter
// cannot do that, because profiles that forbid preemption often disable all of it.
func (pl *kubeletAdmission) noteRefusal(s *cycleState, refusal *judge.Refusal) {
	s.findings.note(refusal)
	pl.metrics.refused(config.Enforce, refusal)
	pl.logFilterRefusal(s, refusal)
	if s.inGang {
		// The end of a group's trial changes its nodes, which would wake its members again and again.
		refusal = refusal.ByTimeAlone()
	}
	pl.ledger.Wait(s.candidate, refusal)
	pl.alarm.reset()
}

func viewOf(nodeInfo fwk.NodeInfo, hypothetical bool) ledger.View {
	pods := func(yield func(*v1.Pod) bool) {
		for _, podInfo := range nodeInfo.GetPods() {
			if !yield(podInfo.GetPod()) {
				return
			}
		}
	}
	view := ledger.View{Node: nodeInfo.Node(), Pods: pods}
	if !hypothetical {
		view.Generation = nodeInfo.GetGeneration()
	}
	return view
}

// statusCode tells the scheduler whether preemption on the node could help.
func statusCode(refusal *judge.Refusal) fwk.Code {
	cause := refusal.Cause
	switch {
	case cause.IsHold() || !cause.IsAboutRoom():
		return fwk.UnschedulableAndUnresolvable
	case cause == claims.Misaligned:
		// Evicting a pod may free the wrong NUMA zone.
		return fwk.UnschedulableAndUnresolvable
	default:
		return fwk.Unschedulable
	}
}
