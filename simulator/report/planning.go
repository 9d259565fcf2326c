package report

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator"
)

type workloadChart struct {
	Name   string `json:"name"`
	Lowest int    `json:"lowest"`
	// Each of Levels is a column, and the pods that are available from then on.
	Levels [][2]int `json:"levels"`
}

// addPlanning adds the nodes, the price and each workload's availability over time.
func (c charts) addPlanning(chart *runChart, run simulator.Run) {
	var nodes, price [columns + 1]float64
	for _, node := range run.Detail.Nodes {
		for column := c.column(&node.Joined); column < c.column(node.Left); column++ {
			nodes[column]++
			price[column] += ptr.Deref(node.PricePerHour, 0)
		}
		if node.PricePerHour != nil {
			chart.PricePerHour = price[:columns]
		}
	}
	chart.Nodes = nodes[:columns]
	chart.Rollout = []int{c.column(&run.Detail.RolloutAt)}
	if run.Finished {
		chart.Rollout = append(chart.Rollout, c.column(new(run.Detail.RolloutAt+run.RolloutSeconds)))
	}

	type change struct {
		at float64
		by int
	}
	changes := map[string][]change{}
	for _, pod := range run.Detail.Pods {
		if pod.Available != nil {
			changes[pod.Workload] = append(changes[pod.Workload], change{*pod.Available, +1})
		}
		if pod.Unavailable != nil {
			changes[pod.Workload] = append(changes[pod.Workload], change{*pod.Unavailable, -1})
		}
	}
	deepestFirst := slices.SortedStableFunc(slices.Values(run.Workloads), func(a, b simulator.Workload) int { return cmp.Compare(dipOf(b), dipOf(a)) })
	chart.Workloads = []workloadChart{}
	for _, w := range deepestFirst[:min(len(deepestFirst), mostWorkloads)] {
		// A column shows its lowest, so that a short dip is not lost.
		levels := [][2]int{{0, 0}}
		available := 0
		for _, change := range slices.SortedStableFunc(slices.Values(changes[w.Name]), func(a, b change) int { return cmp.Compare(a.at, b.at) }) {
			column := c.column(&change.at)
			last := len(levels) - 1
			if levels[last][0] > column {
				levels = levels[:last]
			} else if levels[last][0] < column {
				levels = append(levels, [2]int{column, available})
			}
			available += change.by
			last = len(levels) - 1
			levels[last][1] = min(levels[last][1], available)
			if change.at == 0 {
				levels[last][1] = available
			}
			levels = append(levels, [2]int{column + 1, available})
		}
		chart.Workloads = append(chart.Workloads, workloadChart{w.Name, w.LowestAvailable, levels})
	}
}

// dipOf is the share of a workload's pods that were missing at the worst moment.
func dipOf(w simulator.Workload) float64 {
	return 1 - float64(w.LowestAvailable)/float64(max(w.Running+w.Pending, 1))
}
