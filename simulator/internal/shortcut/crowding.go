package shortcut

import (
	"math"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// addSpreading adds the scores that PodTopologySpread would give.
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
	lowest := int64(math.MaxInt64)
	highest := int64(0)
	for i := range scored {
		scored[i].rounded = int64(math.Round(scored[i].crowding))
		lowest = min(lowest, scored[i].rounded)
		highest = max(highest, scored[i].rounded)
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

// crowded is a feasible node, with PodTopologySpread's raw score for it. index is its place among the feasible nodes.
type crowded struct {
	index    int32
	id       nodeID
	crowding float64
	rounded  int64
}

func (y *cycle) addCrowding(c *constraint, required []constraint) {
	// For scores, each node is a host of its own, whatever its label says.
	byNode := c.key == v1.LabelHostname
	domains := 0
	if byNode {
		y.tally = zeroed(y.tally, len(y.census.nodes))
		domains = len(y.spread)
		for _, group := range y.matching(c) {
			for _, on := range group.on {
				y.tally[on.id] += on.pods
			}
		}
	} else {
		y.tally = zeroed(y.tally, len(c.domains))
		for _, n := range y.spread {
			if seen := &y.tally[c.places[n.id].domain]; *seen == 0 {
				*seen = 1
				domains++
				if domains == len(y.tally) {
					break
				}
			}
		}
		y.tally = y.podsByDomain(c, required, zeroed(y.tally, len(c.domains)))
	}
	pods := y.tally
	places := c.places
	perPod := math.Log(float64(domains + 2))
	floor := float64(c.maxSkew - 1)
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
