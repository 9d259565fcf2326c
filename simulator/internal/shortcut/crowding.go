package shortcut

import (
	"math"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// addSpreading stands for PodTopologySpread's scores.
func (y *cycle) addSpreading(weight int64) *fwk.Status {
	constraints, err := y.constraints(v1.ScheduleAnyway)
	if len(constraints) == 0 {
		return fwk.AsStatus(err)
	}
	// A node that lacks a required key scores 0. The built-in constraints require none.
	required := constraints
	if y.spreading.isBuiltIn && len(y.pod.Spec.TopologySpreadConstraints) == 0 {
		required = nil
	}
	scored := y.spread[:0]
	for i, id := range y.feasible {
		if hasEveryKey(id, required) {
			scored = append(scored, crowded{index: int32(i), id: id})
		}
	}
	y.spread = scored
	for i := range constraints {
		y.addCrowding(&constraints[i], required)
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i := range scored {
		scored[i].rounded = int64(math.Round(scored[i].crowding))
		lowest, highest = min(lowest, scored[i].rounded), max(highest, scored[i].rounded)
	}
	for _, n := range scored {
		score := fwk.MaxScore
		if n.rounded > lowest {
			score = fwk.MaxScore * (highest + lowest - n.rounded) / highest
		}
		y.totals[n.index] += weight * score
	}
	return nil
}

// crowded is a feasible node, by its index among them and its id.
type crowded struct {
	index    int32
	id       nodeID
	crowding float64
	rounded  int64
}

func (y *cycle) addCrowding(c *constraint, required []constraint) {
	// For scores, each node is a host of its own, whatever its label says.
	byNode, domains := c.key == v1.LabelHostname, 0
	if byNode {
		y.tally, domains = zeroed(y.tally, len(y.census.nodes)), len(y.spread)
		for _, group := range y.matching(c) {
			for _, on := range group.on {
				y.tally[on.id] += on.pods
			}
		}
	} else {
		y.tally = zeroed(y.tally, len(c.domains))
		for _, n := range y.spread {
			if seen := &y.tally[c.places[n.id].domain]; *seen == 0 {
				*seen, domains = 1, domains+1
				if domains == len(y.tally) {
					break
				}
			}
		}
		y.tally = y.podsByDomain(c, required, zeroed(y.tally, len(c.domains)))
	}
	pods, places, perPod, floor := y.tally, c.places, math.Log(float64(domains+2)), float64(c.maxSkew-1)
	for i := range y.spread {
		n := &y.spread[i]
		place := places[n.id]
		if byNode {
			place.domain = int32(n.id)
		}
		if place.labelled {
			n.crowding += float64(pods[place.domain])*perPod + floor
		}
	}
}
