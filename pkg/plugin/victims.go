package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
)

// watchPreemption has us told of each victim. No extension point comes between
// DefaultPreemption's choice and its evictions, but it lets the function that evicts be replaced.
func (pl *kubeletAdmission) watchPreemption() {
	profile, ok := pl.handle.(framework.Framework)
	if !ok {
		return
	}
	for _, other := range profile.EnqueueExtensions() {
		stock, ok := other.(*defaultpreemption.DefaultPreemption)
		if !ok {
			continue
		}
		evict := stock.Executor.PreemptPod
		stock.Executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *v1.Pod, plugin string) (bool, error) {
			pl.noteVictim(preemptor, victim)
			return evict(ctx, c, preemptor, victim, plugin)
		}
	}
}

// noteVictim tells the ledger of an eviction, and warns if only the gate could keep the freed room.
func (pl *kubeletAdmission) noteVictim(preemptor preemption.ExecutorPreemptor, victim *v1.Pod) {
	// A gang's UID is no pod's.
	if preemptor.Type() == string(fwk.PodKeyType) {
		pl.ledger.Preempting(preemptor.UID(), victim)
	}
	comesBack := len(victim.OwnerReferences) > 0
	if pl.args.BesideGate || !comesBack || pl.ledger.Owns(victim.Spec.SchedulerName) {
		return
	}
	for _, pod := range preemptor.Pods() {
		pl.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "PreemptionNeedsGate", "Preempting",
			"The scheduler %s may give this pod's room to its victim's replacement. preadmit-gate would deny that binding", victim.Spec.SchedulerName)
	}
}
