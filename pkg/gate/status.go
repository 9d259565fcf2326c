package gate

// Status is the gate's state at one moment, in sums.
type Status struct {
	// Stuck counts the pods with three denials in a row that are still being denied.
	Stuck int
	// Parked counts the pods that have our scheduling gate, as of this replica's last look as the leader.
	Parked int
	// GaveUp names the schedulers that are only audited because they did not retry a denied binding.
	GaveUp []string
	// HeldBackMilliCPU is the CPU that is kept for pods that are not on their nodes yet.
	HeldBackMilliCPU int64
}

// Status is for metrics. It looks at every node.
func (g *Gate) Status() Status {
	now := g.options.Clock.Now()
	heldBack, _ := g.ledger.HeldBack(now)
	g.mu.Lock()
	defer g.mu.Unlock()
	status := Status{Parked: len(g.parking.announced), GaveUp: g.gaveUp(), HeldBackMilliCPU: heldBack}
	for _, d := range g.denials {
		if d.count >= stuckAfter && now.Sub(d.lastAt) < giveUpTime {
			status.Stuck++
		}
	}
	return status
}
