package ledger

// An arbiter sees every scheduler's bindings before they land, and the writes
// that bypass schedulers too. Nothing tells it when a write fails, so what it
// books has a deadline.

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// Write is a binding, or the creation of a pod with its nodeName.
type Write struct {
	Pod  *v1.Pod
	Cost *admission.Pod
	Node string
	// Unstoppable has the room booked even if the pod is refused.
	Unstoppable bool
	// Lapses is when to assume that the write failed.
	Lapses time.Time
	// RetryAfter is how long the scheduler would take to try again. A hold that could not afford that is dropped.
	RetryAfter time.Duration
}

// Arbitrate judges a binding, and books its room in the same step.
//
// overtaken lists the pods on their way that it could push out by landing first.
func (l *Ledger) Arbitrate(w Write, now time.Time) (refusal *judge.Refusal, overtaken []types.UID) {
	c := l.Begin(w.Pod, w.Cost, now)
	if now.Add(w.RetryAfter).After(c.HoldsEnd) {
		c = c.WithoutHolds()
		c.Impatient = true
	}
	c.DeniedOn = nil
	refusal = l.judgeAndBook(c, w, func() { l.state.PresumeSchedulable(w.Node, w.Pod, now) })
	if refusal != nil && !w.Unstoppable && refusal.Cause.IsHold() {
		l.waits.Add(c, refusal, false)
	}
	if refusal == nil && c.Impatient {
		overtaken = l.mustFollow(c, w.Node)
	}
	return refusal, overtaken
}

func (l *Ledger) mustFollow(c *judge.Candidate, nodeName string) []types.UID {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if s := l.draw(nodeName, c.UID, c.Now); s != nil && s.DependsOnOrder(c) {
		return l.reservedOn(nodeName, c.UID)
	}
	return nil
}

func (l *Ledger) judgeAndBook(c *judge.Candidate, w Write, first func()) (refusal *judge.Refusal) {
	l.change(c.Now, func() {
		first()
		s := l.draw(w.Node, c.UID, c.Now)
		if s != nil {
			refusal = s.Judge(c)
		}
		if refusal == nil || w.Unstoppable {
			l.book(c, w.Node, s, w.Lapses)
		}
	})
	return refusal
}

// Bypass books a pod that is created with its nodeName. It is refused for what
// the kubelet cannot run and for the pods that are there or on their way, but
// never for a debt or a hold.
//
// overtaken lists the pods on their way that it could push out by landing first.
func (l *Ledger) Bypass(w Write, now time.Time) (refusal *judge.Refusal, overtaken []types.UID) {
	c := judge.NewCandidate(w.Pod, w.Cost, true)
	c.Now = now
	l.change(now, func() {
		s := l.draw(w.Node, c.UID, now)
		if s != nil {
			refusal = s.Judge(c)
		}
		if refusal != nil && refusal.Cause.IsAboutRoom() {
			if overtaken = l.reservedOn(w.Node, c.UID); refusal.Cause != claims.Occupied {
				refusal = nil
			}
		}
		if refusal == nil || w.Unstoppable {
			l.book(c, w.Node, s, w.Lapses)
		}
	})
	return refusal, overtaken
}

// Grow counts a bound pod at its new size until the watch shows that.
//
// overtaken lists the pods on their way that it could push out by landing first.
func (l *Ledger) Grow(resized *v1.Pod, now, lapses time.Time) (overtaken []types.UID) {
	l.change(now, func() {
		l.state.Grow(resized, lapses)
		name := resized.Spec.NodeName
		if others := l.reservedOn(name, resized.UID); slices.ContainsFunc(others, func(uid types.UID) bool {
			return l.draw(name, uid, now).Books.Admit(l.state.Reservations[uid].Cost, nil) != nil
		}) {
			overtaken = others
		}
	})
	return overtaken
}

func (l *Ledger) reservedOn(nodeName string, except types.UID) []types.UID {
	if n := l.state.Present(nodeName); n != nil {
		return slices.DeleteFunc(slices.Collect(maps.Keys(n.Reserved)), func(uid types.UID) bool { return uid == except })
	}
	return nil
}

// Reserved reports whether the pod's write has yet to be seen or to lapse.
func (l *Ledger) Reserved(uid types.UID) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.state.Reservations[uid] != nil
}

// Lapse ends what is past its deadline. It returns how many reservations that
// was, and whether anything is left to lapse later.
func (l *Ledger) Lapse(now time.Time) (lapsed int, more bool) {
	var overdue []types.UID
	l.change(now, func() {
		overdue, more = l.state.Lapse(now)
		for _, uid := range overdue {
			l.abandon(uid, now)
		}
	})
	return len(overdue), more
}

// BoundTo lists the pods that the watch shows on a node.
func (l *Ledger) BoundTo(nodeName string) []types.UID {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if n := l.state.Nodes[nodeName]; n != nil {
		return slices.Collect(maps.Keys(n.Bound))
	}
	return nil
}
