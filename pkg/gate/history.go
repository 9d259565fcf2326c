package gate

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/feed"
)

const (
	// StuckAfter is how many denials in a row show that a scheduler keeps picking
	// nodes that the gate denies.
	StuckAfter = 3
	// historyTimeout is well beyond a scheduler's longest backoff of 10 s.
	historyTimeout = time.Minute
)

// history is the reviews of one pod's bindings.
type history struct {
	denials int
	last    time.Time
}

func (g *Gate) denialsOf(uid types.UID) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.reviews[uid]; h != nil {
		return h.denials
	}
	return 0
}

func (g *Gate) remember(uid types.UID, denied bool, now time.Time) (denials int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := &history{last: now}
	if denied {
		h.denials = 1
		if old := g.reviews[uid]; old != nil {
			h.denials += old.denials
		}
	}
	g.reviews[uid] = h
	return h.denials
}

func (g *Gate) onPodUpdate(oldObject, newObject any) {
	old, wasUnbound := oldObject.(*v1.Pod)
	bound, isBound := newObject.(*feed.BoundPod)
	if !wasUnbound || !isBound || old.UID != bound.UID {
		return
	}
	g.mu.Lock()
	_, reviewed := g.reviews[bound.UID]
	delete(g.reviews, bound.UID)
	g.mu.Unlock()
	if !reviewed && g.options.Unreviewed != nil {
		g.options.Unreviewed(bound.Namespace)
	}
}

// Sweep is what one call of Gate.Sweep found.
type Sweep struct {
	// Lapsed counts the writes that were allowed and never landed.
	Lapsed int
	// Stuck counts the pods with StuckAfter denials in a row, the last within a minute.
	Stuck int
	// Idle says that no sweep is needed before the next review.
	Idle bool
}

// Sweep ends the reservations of writes that never landed, and forgets old reviews.
func (g *Gate) Sweep() Sweep {
	now := g.options.Clock.Now()
	lapsed, more := g.ledger.Lapse(now)
	g.ledger.Due(now) // schedulers retry by themselves; this only drops finished waits
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endSteering(now)
	maps.DeleteFunc(g.reviews, func(_ types.UID, h *history) bool { return now.Sub(h.last) > historyTimeout })
	sweep := Sweep{Lapsed: lapsed, Idle: !more && len(g.reviews)+len(g.steering) == 0}
	for _, h := range g.reviews {
		if h.denials >= StuckAfter {
			sweep.Stuck++
		}
	}
	return sweep
}
