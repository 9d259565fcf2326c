// Package wake knows which pod waits for what, and until when.
//
// No cluster event marks the end of a claim, so a scheduler's queue would leave
// a refused pod asleep. This package keeps every refusal until the pod's next
// attempt. It judges a refusal again when its time is up, when its node changes,
// and at least every recheckInterval. It wakes the pod once an attempt would end
// differently.
package wake

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	recheckInterval = 30 * time.Second
	// reviewDelay gathers a burst of events into one review.
	reviewDelay = 25 * time.Millisecond
	// delayPerWait spaces reviews further apart when many pods wait.
	delayPerWait = 100 * time.Microsecond
	// mostRefusals bounds the memory of one wait. A further refusal is not kept,
	// and wakes the pod at the time when it would have been judged again.
	mostRefusals = 512
)

// Waits is safe for concurrent use. It never judges while it holds its lock.
type Waits struct {
	mu       sync.Mutex
	attempts map[types.UID]attempts
	waits    map[types.UID]*wait
	// next is when the next review is due, or zero.
	next time.Time
}

// wait is what one attempt ran into.
type wait struct {
	candidate *judge.Candidate
	refusals  []refusal
	// held says that one of the attempt's refusals was a hold.
	held bool
	// turn is the index of the refusal that a review last looked at.
	turn int
	// wakeAt is when to wake the pod whatever the verdicts are, or zero.
	wakeAt time.Time
	// wakes counts how often the pod has been woken with no new attempt.
	wakes int
}

// refusal is what a wait keeps of a judge.Refusal.
type refusal struct {
	node  *state.Node
	cause claims.Cause
	// revision is the node's when it was judged. A hold for rivals depends on
	// every node, so it has the revision of the whole state.
	revision uint64
	// recheckAt is when to judge it again even if nothing changes.
	recheckAt time.Time
}

// New returns an empty set.
func New() *Waits {
	return &Waits{
		attempts: map[types.UID]attempts{},
		waits:    map[types.UID]*wait{},
	}
}

func refusalOf(c *judge.Candidate, r *judge.Refusal) refusal {
	node, revision, outOfStep := r.Basis()
	kept := refusal{
		node:      node,
		cause:     r.Cause,
		revision:  revision,
		recheckAt: state.Earliest(r.Until, c.Now.Add(recheckInterval)),
	}
	if r.Cause == claims.OtherScheduler {
		kept.revision = c.Revision
	}
	if outOfStep {
		kept.recheckAt = state.Earliest(kept.recheckAt, c.Now.Add(judge.CatchUpTime))
	}
	return kept
}

// Add keeps a refusal until the pod's next attempt.
func (ws *Waits) Add(c *judge.Candidate, r *judge.Refusal) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.add(c, r)
}

// AddAfterPlacement is Add for a refusal of the node that the scheduler chose.
// Other nodes may have room, so the pod is woken as soon as its scheduler knows what we do.
func (ws *Waits) AddAfterPlacement(c *judge.Candidate, r *judge.Refusal) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.add(c, r)
	ws.wakeBy(w, c.Now.Add(judge.CatchUpTime))
}

func (ws *Waits) add(c *judge.Candidate, r *judge.Refusal) *wait {
	w := ws.waits[c.UID]
	if w == nil {
		w = &wait{candidate: c}
		ws.waits[c.UID] = w
	}
	if r.Cause.IsHold() && !w.held {
		w.held = true
		ws.startHold(c)
	}

	kept := refusalOf(c, r)
	if kept.node == nil || len(w.refusals) == mostRefusals {
		ws.wakeBy(w, kept.recheckAt)
		return w
	}
	w.refusals = append(w.refusals, kept)
	ws.reviewBy(kept.recheckAt)
	if kept.node.Revision.Load() > c.Revision || r.Cause == claims.OtherScheduler {
		ws.reviewSoon(c.Now) // it may be out of date already
	}
	return w
}

// wakeBy has the pod woken no later than some time.
func (ws *Waits) wakeBy(w *wait, at time.Time) {
	w.wakeAt = state.Earliest(w.wakeAt, at)
	ws.reviewBy(w.wakeAt)
}

// reviewBy has the next review come no later than some time. The zero time changes nothing.
func (ws *Waits) reviewBy(at time.Time) {
	ws.next = state.Earliest(ws.next, at)
}

func (ws *Waits) reviewSoon(now time.Time) {
	if len(ws.waits) == 0 {
		return
	}
	delay := max(reviewDelay, time.Duration(len(ws.waits))*delayPerWait)
	ws.reviewBy(now.Add(delay))
}

// Changed asks for a review, because an event has changed the state.
func (ws *Waits) Changed(at time.Time) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.reviewSoon(at)
}

// Next returns when Due should next be called, or the zero time for never.
func (ws *Waits) Next() time.Time {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.next
}
