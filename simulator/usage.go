package simulator

import (
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// usage adds up the time for which nodes are registered.
type usage struct {
	trace       *trace.Trace
	engine      *engine.Engine
	nodes, peak int
	// Each is counted to the end as it joins, and the rest is given back if it leaves.
	end    time.Duration
	hours  float64
	byPool []float64
}

func (u *usage) onNode(change engine.Change[*v1.Node]) {
	joined := 1
	if change.New == nil {
		joined = -1
	} else if change.Old != nil {
		return
	}
	hours := float64(float64(joined) * (u.end - u.engine.Elapsed()).Hours())
	u.nodes, u.hours = u.nodes+joined, u.hours+hours
	u.peak = max(u.peak, u.nodes)
	if i := u.trace.PoolOf(change.Latest()); i >= 0 {
		u.byPool[i] += hours
	}
}

func (u *usage) summarise(run *Run) {
	round := func(value float64) float64 { return math.Round(value*1e4) / 1e4 }
	run.PeakNodes, run.NodeHours = u.peak, round(u.hours)
	if len(u.byPool) == 0 || slices.ContainsFunc(u.trace.Pools, func(p trace.NodePool) bool { return p.PricePerHour == nil }) {
		return
	}
	var cost float64
	for i, hours := range u.byPool {
		cost += float64(hours * *u.trace.Pools[i].PricePerHour)
	}
	run.Cost = new(round(cost))
}
