package scheduler

// Upstream leaves some ties to map order, goroutines and the wall clock. This
// file settles them, and changes no decision that is not a tie.

import (
	"cmp"
	"context"
	"time"

	"github.com/cespare/xxhash/v2"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/preadmit/preadmit/simulator/internal/shortcut"
)

// seededTies breaks ties between equally scored nodes by the seed.
type seededTies struct {
	framework.Framework
	ties shortcut.Ties
}

func (f seededTies) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := f.Framework.RunScorePlugins(ctx, state, pod, nodes)
	for i := range scores {
		scores[i].Randomizer = f.ties.Rank(scores[i].Name)
	}
	return scores, status
}

// repeatablePreemption is DefaultPreemption without its random sample of nodes.
type repeatablePreemption struct {
	*defaultpreemption.DefaultPreemption
	// never is later than any pod's start.
	never time.Time
}

func makePreemptionRepeatable(profile framework.Framework, never time.Time) {
	for _, candidate := range profile.EnqueueExtensions() {
		stock, ok := candidate.(*defaultpreemption.DefaultPreemption)
		if !ok {
			continue
		}
		p := repeatablePreemption{stock, never}
		features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
		features.EnableAsyncPreemption = false
		stock.Executor = preemption.NewExecutor(profile, features)
		stock.Evaluator = preemption.NewEvaluator(stock.Name(), profile, p, stock.Executor)
		stock.MoreImportantVictim = func(a, b preemption.Victim) bool {
			return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), p.startOf(a.Pods()[0].GetPod()).Compare(p.startOf(b.Pods()[0].GetPod()))) < 0
		}
	}
}

func (repeatablePreemption) GetOffsetAndNumCandidates(nodes int32) (offset, candidates int32) {
	return 0, nodes
}

// SelectVictimsOnNode gives the victims distinct start times, which are
// upstream's last way to choose between nodes.
func (p repeatablePreemption) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, preemptor *v1.Pod, node fwk.NodeInfo,
	possible []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*v1.Pod, int, *fwk.Status) {
	victims, violations, status := p.DefaultPreemption.SelectVictimsOnNode(ctx, state, preemptor, node, possible, budgets)
	for i, victim := range victims {
		distinct := *victim
		distinct.Status.StartTime = new(metav1.NewTime(p.startOf(victim)))
		victims[i] = &distinct
	}
	return victims, violations, status
}

// startOf spreads pods that started in one second over that second.
func (p repeatablePreemption) startOf(pod *v1.Pod) time.Time {
	start := p.never
	if pod.Status.StartTime != nil {
		start = pod.Status.StartTime.Time
	}
	return start.Add(time.Duration(xxhash.Sum64String(string(pod.UID)) % uint64(time.Second)))
}
