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

// PreFilter costs the pod and fixes the moment at which every node is judged.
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
		pl.guarded.Do(pl.watchPreemption) // the factory runs before the other plugins exist
	}
	found := &findings{}
	if pl.gang.begin(state.GetPodGroupSchedulingCycle(), pod, found) {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonHeldElsewhere)
	}
	candidate, inGang := pl.ledger.Begin(pod, pl.cost(pod), pl.clock.Now()), state.IsPodGroupSchedulingCycle()
	s := &cycleState{candidate: candidate, findings: found, inGang: inGang, hypothetical: inGang}
	state.Write(stateKey, s)
	pl.current.Store(&currentCycle{state, s})
	pl.metrics.held(candidate.HeldFor)
	if pl.args.Mode == config.Audit {
		return nil, fwk.NewStatus(fwk.Skip) // Reserve judges the node that stock filters choose
	}
	return nil, nil
}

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

// Filter refuses a node whose kubelet could reject this pod, or another because of it.
func (pl *kubeletAdmission) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodeInfo fwk.NodeInfo) *fwk.Status {
	s, err := pl.readCurrent(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if s.spared {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonHeldElsewhere)
	}
	refusal := pl.judge(s, nodeInfo)
	if refusal == nil {
		return nil
	}
	if !s.preempting {
		s.findings.note(refusal)
		pl.metrics.refused(config.Enforce, refusal)
		// Not in PostFilter: profiles that forbid preemption often disable all of it.
		if s.inGang {
			pl.ledger.Wait(s.candidate, byTimeAlone(refusal))
		} else {
			pl.ledger.Wait(s.candidate, refusal)
		}
		pl.alarm.reset()
	}
	return fwk.NewStatus(statusCode(refusal), refusal.Summary())
}

func (pl *kubeletAdmission) judge(s *cycleState, nodeInfo fwk.NodeInfo) *judge.Refusal {
	if pl.ledger.SurelyFits(s.candidate, nodeInfo.GetGeneration()) {
		return nil
	}
	statement := pl.ledger.Recall(s.candidate, nodeInfo.GetGeneration())
	if statement == nil {
		statement = pl.ledger.Draw(viewOf(nodeInfo, s.hypothetical), pl.clock.Now())
		if pl.ledger.SurelyFits(s.candidate, nodeInfo.GetGeneration()) {
			return nil
		}
	}
	return statement.Judge(s.candidate)
}

func viewOf(nodeInfo fwk.NodeInfo, hypothetical bool) ledger.View {
	view := ledger.View{Node: nodeInfo.Node(), Pods: func(yield func(*v1.Pod) bool) {
		for _, podInfo := range nodeInfo.GetPods() {
			if !yield(podInfo.GetPod()) {
				return
			}
		}
	}}
	if !hypothetical {
		view.Generation = nodeInfo.GetGeneration()
	}
	return view
}

func statusCode(refusal *judge.Refusal) fwk.Code {
	// Evicting a pod may free the wrong NUMA zone.
	if refusal.Cause.IsHold() || !refusal.Cause.IsAboutRoom() || refusal.Cause == claims.Misaligned {
		return fwk.UnschedulableAndUnresolvable
	}
	return fwk.Unschedulable
}
