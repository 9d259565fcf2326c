package openb

import (
	"cmp"
	"math/rand"
	"slices"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/placement"
)

const (
	// publishedDemand is the demand that arrives, in percent of the cluster's capacity.
	publishedDemand = 130
	mostArrivals    = 2_000_000
)

// gauge measures the resource that a benchmark is about: GPUs, or CPU if no pod asks for one.
type gauge struct{ gpus bool }

func (g gauge) demand(pod Pod) int {
	if g.gpus {
		return pod.MilliGPU()
	}
	return int(pod.MilliCPU)
}

// leastDemand is the pod's demand for one of its GPUs. The published method compares that with the target, so
// the last pod may overshoot.
func (g gauge) leastDemand(pod Pod) int { return g.demand(pod) / max(pod.GPUs, 1) }

func (g gauge) capacity(nodes []placement.Node) (sum int) {
	for i := range nodes {
		if g.gpus {
			sum += nodes[i].FreeMilliGPU()
		} else {
			sum += int(nodes[i].FreeMilliCPU)
		}
	}
	return sum
}

// arrivals shuffles the pods, and adds or removes some until demand is at its target.
func (t *Trace) arrivals(dice *rand.Rand, g gauge, target int) ([]Pod, error) {
	dice.Int() // the published runs spend one draw on a log line
	pods := slices.SortedFunc(slices.Values(t.Pods), func(a, b Pod) int { return cmp.Compare(a.Name, b.Name) })
	dice.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	demand := 0
	for _, pod := range pods {
		demand += g.demand(pod)
	}
	switch {
	case demand == 0 || target == 0:
		return nil, document.Position{}.Errorf("the benchmark needs nodes with GPUs or CPU, and pods that ask for them")
	case demand > target:
		for demand > target && len(pods) > 1 {
			i := dice.Intn(len(pods))
			demand -= g.demand(pods[i])
			pods = slices.Delete(pods, i, i+1)
		}
		return pods, nil
	}
	for len(pods) < mostArrivals {
		pod := t.Pods[dice.Intn(len(t.Pods))]
		// The published test is of one GPU's share, so the last pod may overshoot.
		if demand+g.leastDemand(pod) > target {
			return pods, nil
		}
		demand += g.demand(pod)
		pods = append(pods, pod)
	}
	return nil, document.Position{}.Errorf("these pods ask for so little that more than %d would have to arrive", mostArrivals)
}
