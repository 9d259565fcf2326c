package ledger

// A reservation is one of our own pods between its placement and its binding.
//
// Bound: it ends when the watch shows the pod bound or gone, or on Unreserve,
// which the framework calls for every binding that fails.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

type reservation struct {
	podEntry
	// lapses is zero if the caller will say when the binding fails.
	lapses time.Time
}

// Reserve judges the candidate against the ledger's own picture of the node,
// which may differ from the caller's by an event, and books the room if it passes.
// assumed is the pod with its node set.
//
// tight reports that a second such pod would be refused, so that little has to
// change before this one should be.
func (l *Ledger) Reserve(c *Candidate, assumed *v1.Pod, nodeName string, now time.Time) (tight bool, _ *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	uid := assumed.UID
	// Holds on nodes that were not chosen delayed nothing.
	delete(l.waits, uid)
	delete(l.unsupported, uid)
	if clock, ok := l.holdClocks[uid]; ok {
		l.holdClocks[uid] = holdClock{spent: clock.spent}
	}
	c = l.refresh(c, now)
	if s := l.drawOwn(nodeName, uid, now); s != nil {
		refusal := s.Judge(c)
		// A refusal would cost a preemptor its nomination, perhaps for a victim
		// whose deletion the ledger is about to hear of. Recheck decides for it.
		if refusal != nil && (!c.nominatedTo(nodeName) || !refusal.Cause.IsAboutRoom()) {
			l.waitAfterPlacement(c, refusal)
			return false, refusal
		}
		tight = refusal != nil || !c.exempt && s.judge(c, 1) != nil
	}
	l.book(c, assumed, nodeName, now, time.Time{})
	return tight, nil
}

// ReserveAnyway books the room whatever the verdict, which it returns.
func (l *Ledger) ReserveAnyway(c *Candidate, assumed *v1.Pod, nodeName string, now time.Time) (refusal *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.drawOwn(nodeName, assumed.UID, now); s != nil {
		refusal = s.Judge(l.refresh(c, now))
	}
	l.book(c, assumed, nodeName, now, time.Time{})
	return refusal
}

func (l *Ledger) book(c *Candidate, assumed *v1.Pod, nodeName string, now, lapses time.Time) {
	uid := assumed.UID
	l.abandon(uid, now)
	a := l.account(nodeName)
	if _, bound := a.bound[uid]; !bound {
		l.startProbes(a, c, now)
		a.reserved[uid], l.reservations[uid] = &reservation{podEntry{Resident: residentOf(assumed, c.cost), pod: assumed}, lapses}, a
	}
	l.touch(a, now)
}

// Recheck judges a reserved pod again, just before it is bound.
func (l *Ledger) Recheck(c *Candidate, nodeName string, now time.Time) *Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.drawOwn(nodeName, c.pod.UID, now)
	if s == nil {
		return nil
	}
	if c = l.refresh(c, now); c.nominatedTo(nodeName) {
		c = c.WithoutHolds()
	}
	refusal := s.Judge(c)
	if refusal != nil {
		l.waitAfterPlacement(c, refusal)
	}
	return refusal
}

// Unreserve ends a reservation, if there is one.
func (l *Ledger) Unreserve(uid types.UID, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandon(uid, now)
	if l.pods[uid] == nil && l.waits[uid] == nil {
		delete(l.holdClocks, uid)
	}
}

// abandon is release for a binding that will not land.
func (l *Ledger) abandon(uid types.UID, at time.Time) {
	if a, ok := l.reservations[uid]; ok {
		l.endProbes(a, uid, at, at)
		l.release(uid, at)
	}
}

func (l *Ledger) release(uid types.UID, at time.Time) {
	if a, ok := l.reservations[uid]; ok {
		delete(l.reservations, uid)
		delete(a.reserved, uid)
		l.touch(a, at)
	}
}
