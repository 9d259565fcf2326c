package openb

import (
	"context"
	"fmt"
	"math"
	"math/rand"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/placement"
)

// bench is one run. Pods arrive one at a time, and never leave.
type bench struct {
	*cluster
	plugin   fwk.ScorePlugin
	feasible []fwk.NodeInfo
	scores   fwk.NodeScoreList
}

func (t *Trace) run(ctx context.Context, factory frameworkruntime.PluginFactory, seed int64, keepPods bool) (Run, error) {
	dice := rand.New(rand.NewSource(seed))
	pods, err := t.arrivals(dice)
	if err != nil {
		return Run{}, err
	}
	b := &bench{cluster: newCluster(t.Nodes, dice.Perm(len(t.Nodes)))}
	ctx, stop := context.WithCancel(placement.WithEnvironment(ctx, t.environment(seed)))
	defer stop()
	if b.plugin, err = b.start(ctx, factory); err != nil {
		return Run{}, err
	}
	run, byPercent := Run{Seed: seed}, samples{}
	arrived, allocated, capacity := 0, 0, float64(t.capacity())
	for i, pod := range pods {
		outcome, err := b.place(ctx, pod, objectOf(pod, i))
		if err != nil {
			return Run{}, fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		if arrived += pod.MilliGPU(); outcome.Node == "" {
			run.Dropped++
		} else {
			run.Placed, allocated = run.Placed+1, allocated+pod.MilliGPU()
		}
		outcome.ArrivedPercent, outcome.AllocatedPercent = 100*float64(arrived)/capacity, 100*float64(allocated)/capacity
		byPercent.add(int(math.Round(outcome.ArrivedPercent)), outcome.AllocatedPercent)
		if keepPods {
			run.Pods = append(run.Pods, outcome)
		}
	}
	run.curve = byPercent.curve()
	run.GPUAllocationPercent = run.curve[len(run.curve)-1].AllocatedPercent
	return run, nil
}

func (t *Trace) environment(seed int64) placement.Environment {
	env := placement.Environment{Seed: seed, Workload: map[placement.Request]int{}}
	for _, pod := range t.Pods {
		env.Workload[pod.Request]++
	}
	for _, node := range t.Nodes {
		env.MostMilliCPU, env.MostMilliGPU = max(env.MostMilliCPU, node.FreeMilliCPU), max(env.MostMilliGPU, node.FreeMilliGPU())
	}
	return env
}

func (b *bench) place(ctx context.Context, pod Pod, object *v1.Pod) (Outcome, error) {
	b.feasible = b.feasible[:0]
	for _, n := range b.nodes {
		if n.devices.Fits(pod.Request) && len(n.Pods) < podsPerNode {
			b.feasible = append(b.feasible, n)
		}
	}
	if len(b.feasible) == 0 || ctx.Err() != nil {
		return Outcome{Pod: pod}, ctx.Err()
	}
	chosen, err := b.choose(ctx, object)
	if err != nil {
		return Outcome{}, err
	}
	chooseGPU := func(r placement.Request, n *placement.Node) int { return n.TightestGPU(r) }
	if chooser, ok := b.plugin.(placement.GPUChooser); ok && pod.Shares() {
		chooseGPU = chooser.ChooseGPU
	}
	devices, err := chosen.take(pod.Request, object, chooseGPU)
	return Outcome{Pod: pod, Node: chosen.devices.Name, Devices: devices}, err
}

// choose calls the plugin as the framework would, on every node that fits. The first of the best wins.
func (b *bench) choose(ctx context.Context, pod *v1.Pod) (*node, error) {
	state := framework.NewCycleState()
	if pre, ok := b.plugin.(fwk.PreScorePlugin); ok {
		if status := pre.PreScore(ctx, state, pod, b.feasible); status.IsSkip() {
			return b.feasible[0].(*node), nil
		} else if !status.IsSuccess() {
			return nil, status.AsError()
		}
	}
	b.scores = b.scores[:0]
	for _, n := range b.feasible {
		score, status := b.plugin.Score(ctx, state, pod, n)
		if !status.IsSuccess() {
			return nil, status.AsError()
		}
		b.scores = append(b.scores, fwk.NodeScore{Name: n.(*node).devices.Name, Score: score})
	}
	if extensions := b.plugin.ScoreExtensions(); extensions != nil {
		if status := extensions.NormalizeScore(ctx, state, pod, b.scores); !status.IsSuccess() {
			return nil, status.AsError()
		}
	}
	best := 0
	for i, s := range b.scores {
		if s.Score < fwk.MinScore || s.Score > fwk.MaxScore {
			return nil, fmt.Errorf("the score of %s is %d; want %d to %d", s.Name, s.Score, fwk.MinScore, fwk.MaxScore)
		}
		if s.Score > b.scores[best].Score {
			best = i
		}
	}
	return b.feasible[best].(*node), nil
}
