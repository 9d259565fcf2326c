package ledger

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Reserve judges the candidate against the ledger's own picture of the node,
// which may differ from the caller's by an event, and books the room if it passes.
// The booking ends when the watch shows the pod bound or gone, or on Unreserve.
//
// tight reports that a second such pod would be refused, so that little has to
// change before this one should be.
func (l *Ledger) Reserve(c *judge.Candidate, nodeName string, now time.Time) (tight bool, refusal *judge.Refusal) {
	l.waits.Placed(c.UID)
	current := l.at(c, now)
	l.change(now, func() {
		// Only a statement drawn for the caller is of the node that its stock filters passed.
		// Its headroom and its books do not expire.
		s := l.kept(l.state.Present(nodeName), current.UID)
		if s == nil || !s.Headroom.Passes(current, 2) {
			if s = l.draw(nodeName, current.UID, now); s != nil {
				refusal = s.Judge(current)
				tight = refusal != nil || s.IsTight(current)
			}
		}
		// A refusal would cost a preemptor its nomination, perhaps for a victim
		// whose deletion the ledger is about to hear of. Recheck decides for it.
		if refusal == nil || current.NominatedTo(nodeName) && refusal.Cause.IsAboutRoom() {
			refusal = nil
			l.book(current, nodeName, s, time.Time{})
		}
	})
	if refusal != nil {
		l.waits.Add(current, refusal, true)
	}
	return tight && refusal == nil, refusal
}

// ReserveAnyway books the room whatever the verdict, which it returns.
func (l *Ledger) ReserveAnyway(c *judge.Candidate, nodeName string, now time.Time) *judge.Refusal {
	return l.judgeAndBook(l.at(c, now), Write{Node: nodeName, Unstoppable: true}, func() {})
}

// Recheck judges a reserved pod again, just before it is bound.
func (l *Ledger) Recheck(c *judge.Candidate, nodeName string, now time.Time) (refusal *judge.Refusal) {
	current := l.at(c, now)
	if current.NominatedTo(nodeName) {
		current = current.WithoutHolds()
	}
	if s := l.drawLocking(nodeName, current.UID, now); s != nil {
		refusal = s.Judge(current)
	}
	if refusal != nil {
		l.waits.Add(current, refusal, true)
	}
	return refusal
}

// Unreserve ends a reservation, if there is one.
func (l *Ledger) Unreserve(uid types.UID, now time.Time) {
	l.change(now, func() { l.abandon(uid, now) })
}

// draw returns the statement for a node as the ledger sees it, less one pod. It returns nil for an unknown node.
func (l *Ledger) draw(nodeName string, without types.UID, now time.Time) *judge.Statement {
	n := l.state.Present(nodeName)
	if n == nil {
		return nil
	}
	if s := l.kept(n, without); isCurrent(s, now) {
		return s
	}
	return judge.Draw(l.memory, n, without, now)
}

// kept returns the cache's statement, if that shows the node as the ledger does and lacks the pod. It may have expired.
func (l *Ledger) kept(n *state.Node, without types.UID) *judge.Statement {
	if s := l.drawn.of(n); s != nil && s.IsInStep() && n.Bound[without] == nil && n.Reserved[without] == nil {
		return s
	}
	return nil
}

func (l *Ledger) drawLocking(nodeName string, without types.UID, now time.Time) *judge.Statement {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.draw(nodeName, without, now)
}

// book takes the node's statement without the pod, or nil.
func (l *Ledger) book(c *judge.Candidate, nodeName string, s *judge.Statement, lapses time.Time) {
	l.abandon(c.UID, c.Now)
	if n := l.state.Nodes[nodeName]; s != nil && n.Bound[c.UID] == nil {
		l.memory.StartProbes(n, c.Applicant, &s.Books, c.Now)
	}
	l.state.Reserve(c.Resident, nodeName, lapses)
}

// abandon ends the reservation of a binding that will not land.
func (l *Ledger) abandon(uid types.UID, at time.Time) {
	if n := l.state.Release(uid); n != nil {
		l.memory.EndProbes(n, uid, at)
	}
}
