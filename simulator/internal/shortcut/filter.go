package shortcut

import (
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// filter is one plugin in one cycle. It returns nil for a node that passes.
type filter func(*node) *fwk.Status

// active returns the filters that PreFilter left on.
func (y *cycle) active(plugins []fwk.FilterPlugin) (filters []filter) {
	skipped := y.state.GetSkipFilterPlugins()
	for _, p := range plugins {
		if skipped.Has(p.Name()) {
			continue
		}
		run := filter(func(n *node) *fwk.Status {
			if status := p.Filter(y.ctx, y.state, y.pod, n.NodeInfo); !status.IsSuccess() {
				return status.WithPlugin(p.Name())
			}
			return nil
		})
		if s, ok := p.(screener); ok {
			run = y.screened(s, run)
		} else if p.Name() == names.PodTopologySpread && len(y.hard) > 0 {
			run = y.spreadFilter(y.hard)
		}
		filters = append(filters, run)
	}
	return filters
}

// screener is a filter that can pass most nodes by their generations alone, as KubeletAdmission can.
type screener interface {
	Screen(state fwk.CycleState, generations []int64, passes []bool)
}

// screened leaves to the filter only the nodes that its screen does not pass.
func (y *cycle) screened(s screener, run filter) filter {
	var passes [64]bool
	var from, to int32
	return func(n *node) *fwk.Status {
		if n.position < from || n.position >= to {
			from, to = n.position, min(n.position+int32(len(passes)), int32(len(y.census.nodes)))
			s.Screen(y.state, y.census.generations[from:to], passes[:])
		}
		if passes[n.position-from] {
			return nil
		}
		return run(n)
	}
}

func runFilters(filters []filter, n *node) *fwk.Status {
	for _, filter := range filters {
		if status := filter(n); status != nil {
			return status
		}
	}
	return nil
}

// search stops, as upstream's does, at the first feasible node that it does not need.
// It returns how many nodes it has judged, less that one.
func (y *cycle) search(nodes []*node) (judged int, err error) {
	enough, first := y.enough(len(nodes)), y.next%max(len(nodes), 1)
	for _, part := range [][]*node{nodes[first:], nodes[:first]} {
		for _, n := range part {
			var status *fwk.Status
			remembered := false
			if y.memo == nil || n.mayHaveNominees && len(y.NominatedPodsForNode(n.name)) > 0 {
				status = y.filterInFramework(n)
			} else {
				v := &y.memo.verdicts[n.id]
				if v.generation != n.generation {
					y.judgeAgain(v, n)
				}
				if status, remembered = v.status, v.status != nil; !remembered {
					status = runFilters(y.laterFilters, n)
				}
			}
			switch {
			case status == nil && len(y.feasible) == enough:
				return judged, nil
			case status == nil:
				y.feasible = append(y.feasible, n)
			case !remembered && !status.IsRejected(): // node-local filters make no errors
				return judged, status.AsError()
			case len(y.feasible) == 0: // only a pod that fits nowhere needs the reasons
				y.failures = append(y.failures, failure{n, status})
			}
			// Upstream counts a nominated node once, though it may judge it twice.
			if status == nil || n != y.nominated {
				judged++
			}
		}
	}
	return judged, nil
}

func (y *cycle) filterInFramework(n *node) *fwk.Status {
	y.completeState()
	if status := y.RunFilterPluginsWithNominatedPods(y.ctx, y.state, y.pod, n.NodeInfo); !status.IsSuccess() {
		return status
	}
	return nil
}

// enough is how many feasible nodes upstream looks for.
func (p *profile) enough(nodes int) int {
	const fewest, lowestPercentage = 100, 5
	percentage := p.percentage
	switch {
	case !p.HasScorePlugins():
		return 1
	case nodes < fewest:
		return nodes
	case percentage == 0:
		percentage = max(50-nodes/125, lowestPercentage)
	}
	return max(nodes*percentage/100, fewest)
}
