package gate

// A stock scheduler forgets a denial, and picks the same node again while others
// have room. A PreferNoSchedule taint changes its mind, and forbids nothing.
//
// Bound: as long as the cause of the denial, within shortestSteering and longestSteering.

import (
	"maps"
	"time"

	"github.com/preadmit/preadmit/pkg/ledger"
)

const (
	// steerAfter denials in a row are no accident of timing.
	steerAfter = 2
	// shortestSteering outlasts a scheduler's longest backoff of 10 s.
	shortestSteering = 15 * time.Second
	longestSteering  = 2 * time.Minute
)

func (g *Gate) steerFrom(refusal *ledger.Refusal, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.steering[refusal.Node].Sub(now) < shortestSteering {
		g.steering[refusal.Node] = now.Add(min(max(refusal.Until.Sub(now), shortestSteering), longestSteering))
	}
}

// Steering returns the nodes that schedulers should be steered away from, and until when.
func (g *Gate) Steering() map[string]time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endSteering(g.options.Clock.Now())
	return maps.Clone(g.steering)
}

func (g *Gate) endSteering(now time.Time) {
	maps.DeleteFunc(g.steering, func(_ string, until time.Time) bool { return !now.Before(until) })
}
