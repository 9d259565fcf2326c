package plugin

// A pod that only a hold keeps off some node preempts on no node.
//
// UnschedulableAndUnresolvable protects only the held node, and under
// multiPoint our PostFilter runs after DefaultPreemption. But preemption tries
// out victims by calling RemovePod and then Filter, so Filter can tell, and
// fails every such trial.

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

const reasonHeldElsewhere = "node(s) spared because the pod only waits for another node"

func (pl *kubeletAdmission) PreFilterExtensions() fwk.PreFilterExtensions { return pl }

// AddPod only marks the trial, because Filter reads the pods from the NodeInfo that it is given.
func (pl *kubeletAdmission) AddPod(_ context.Context, state fwk.CycleState, _ *v1.Pod, _ fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	s, err := readState(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s.hypothetical = true
	return nil
}

// RemovePod marks a trial of victims, in which holds do not count. Debts do:
// the kubelet would reject a preemptor that left no room for them.
func (pl *kubeletAdmission) RemovePod(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ fwk.PodInfo, nodeInfo fwk.NodeInfo) *fwk.Status {
	s, err := readState(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if s.preempting {
		return nil
	}
	s.hypothetical = true
	s.preempting = true
	s.candidate = s.candidate.WithoutHolds()
	if !s.inGang {
		s.spared = s.findings.held() || pl.hasUnseenVictim(pod, nodeInfo.Node().Name)
	}
	return nil
}

// hasUnseenVictim reports whether the pod has evicted one on another node, which the
// scheduler's watch does not show yet. DefaultPreemption would evict a second for nothing.
func (pl *kubeletAdmission) hasUnseenVictim(pod *v1.Pod, except string) bool {
	victim, nodeName := pl.ledger.LastVictim(pod.UID)
	if victim == "" || nodeName == except {
		return false
	}
	nodeInfo, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(nodeInfo.GetPods(), func(p fwk.PodInfo) bool {
		return p.GetPod().UID == victim && p.GetPod().DeletionTimestamp == nil
	})
}

// PostFilter adds one refusal in full to the FailedScheduling event. For a held
// pod it also overrules DefaultPreemption, which found no victims and so would
// clear the pod's nomination.
func (pl *kubeletAdmission) PostFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	s, err := readState(state)
	if err != nil {
		// Another plugin stopped the pod before this one saw it.
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	refusal := s.findings.example.Load()
	if refusal == nil {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	if !refusal.Cause.IsHold() {
		pl.reportKeptPending(pod, refusal)
	}
	return nil, fwk.NewStatus(statusCode(refusal), Name+": "+refusal.Detail())
}
