package openb

import (
	"cmp"
	"math/rand"
	"slices"

	"github.com/preadmit/preadmit/internal/document"
)

const (
	// demandPercent is the GPU demand that arrives, of the cluster's capacity.
	demandPercent = 130
	mostArrivals  = 2_000_000
)

func (t *Trace) capacity() (milliGPU int) {
	for i := range t.Nodes {
		milliGPU += t.Nodes[i].FreeMilliGPU()
	}
	return milliGPU
}

// arrivals shuffles the pods, and adds or removes some until demand is demandPercent.
func (t *Trace) arrivals(dice *rand.Rand) ([]Pod, error) {
	dice.Int() // the published runs spend one draw on a log line
	pods := slices.SortedFunc(slices.Values(t.Pods), func(a, b Pod) int { return cmp.Compare(a.Name, b.Name) })
	dice.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	demand, target := 0, t.capacity()*demandPercent/100
	for _, pod := range pods {
		demand += pod.MilliGPU()
	}
	switch {
	case demand == 0 || target == 0:
		return nil, document.Position{}.Errorf("the benchmark needs nodes with GPUs, and pods that ask for them")
	case demand > target:
		for demand > target && len(pods) > 1 {
			i := dice.Intn(len(pods))
			demand -= pods[i].MilliGPU()
			pods = slices.Delete(pods, i, i+1)
		}
		return pods, nil
	}
	for len(pods) < mostArrivals {
		pod := t.Pods[dice.Intn(len(t.Pods))]
		// The published test is of one GPU's share, so the last pod may overshoot.
		if demand+pod.MilliPerGPU > target {
			return pods, nil
		}
		demand, pods = demand+pod.MilliGPU(), append(pods, pod)
	}
	return nil, document.Position{}.Errorf("these pods ask for so little that more than %d would have to arrive", mostArrivals)
}
