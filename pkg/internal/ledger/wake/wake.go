// Package wake knows who waits for what, and until when.
//
// No cluster event marks the end of a claim. So every refusal, of any cause, is
// kept until the pod's next attempt. It is judged again when its time is up, when
// its node changes, and at least every recheckInterval. The pod is woken once an
// attempt would end differently.
package wake

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	recheckInterval = 30 * time.Second
	// reviewDelay gathers a burst of events into one review, and delayPerWait spaces reviews further when many pods wait.
	reviewDelay  = 25 * time.Millisecond
	delayPerWait = 100 * time.Microsecond
	// mostRefusals bounds the memory of one wait. A further one wakes the pod when it would have been judged again.
	mostRefusals = 512
	// mostAtOnce bounds the work of one review for one pod.
	mostAtOnce = 32
	// A pod that is woken in the middle of an attempt only goes into backoff.
	// So it is woken again, until its next attempt begins or this many times.
	mostWakes    = 4
	wakeInterval = 250 * time.Millisecond
)

// Waits is safe for concurrent use. It never judges while it holds its lock.
type Waits struct {
	mu       sync.Mutex
	attempts map[types.UID]attempts
	waits    map[types.UID]*wait
	next     time.Time
}

// wait is what one attempt ran into.
type wait struct {
	candidate *judge.Candidate
	refusals  []refusal
	held      bool
	// turn is where the next review starts, so that every refusal gets one.
	turn   int
	wakeAt time.Time
	wakes  int
}

type refusal struct {
	node *state.Node
	// revision is the node's when it was judged, or for rivals, which depend on every node, the state's.
	revision uint64
	cause    claims.Cause
	lookAt   time.Time
}

// New returns an empty set.
func New() *Waits { return &Waits{attempts: map[types.UID]attempts{}, waits: map[types.UID]*wait{}} }

func refusalOf(c *judge.Candidate, r *judge.Refusal) refusal {
	node, revision, outOfStep := judge.Basis(r)
	kept := refusal{node, revision, r.Cause, state.Earliest(r.Until, c.Now.Add(recheckInterval))}
	if r.Cause == claims.OtherScheduler {
		kept.revision = c.Revision
	}
	if outOfStep {
		kept.lookAt = state.Earliest(kept.lookAt, c.Now.Add(judge.CatchUpTime))
	}
	return kept
}

func (r *refusal) isOutdated(revision uint64) bool {
	return r.node.Revision.Load() > r.revision || r.cause == claims.OtherScheduler && revision > r.revision
}

// Add keeps a refusal. With soon, the pod is woken as soon as its scheduler knows what we do.
func (ws *Waits) Add(c *judge.Candidate, r *judge.Refusal, soon bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.waits[c.UID] == nil {
		ws.waits[c.UID] = &wait{candidate: c}
	}
	w, kept := ws.waits[c.UID], refusalOf(c, r)
	if r.Cause.IsHold() && !w.held {
		w.held = true
		ws.startHold(c)
	}
	if soon {
		w.wakeAt = state.Earliest(w.wakeAt, c.Now.Add(judge.CatchUpTime))
	}
	if kept.node == nil || len(w.refusals) == mostRefusals {
		w.wakeAt = state.Earliest(w.wakeAt, kept.lookAt)
	} else if w.refusals = append(w.refusals, kept); kept.node.Revision.Load() > c.Revision || r.Cause == claims.OtherScheduler {
		ws.reviewSoon(c.Now) // it may be out of date already
	}
	ws.next = state.Earliest(ws.next, state.Earliest(w.wakeAt, kept.lookAt))
}

// Changed follows every event.
func (ws *Waits) Changed(at time.Time) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.reviewSoon(at)
}

func (ws *Waits) reviewSoon(at time.Time) {
	if len(ws.waits) > 0 {
		ws.next = state.Earliest(ws.next, at.Add(max(reviewDelay, time.Duration(len(ws.waits))*delayPerWait)))
	}
}

// Next returns when Due should next be called, or the zero time for never.
func (ws *Waits) Next() time.Time {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.next
}

// Review judges pods again, at one moment and revision.
type Review struct {
	Now      time.Time
	Revision uint64
	Exists   func(types.UID) bool
	Refresh  func(*judge.Candidate) *judge.Candidate
	Judge    func(c *judge.Candidate, nodeName string) *judge.Refusal
}

// Due returns the pods that should try again now.
func (ws *Waits) Due(review Review) (due []*v1.Pod) {
	ws.mu.Lock()
	waits := make([]*wait, 0, len(ws.waits))
	for _, w := range ws.waits {
		waits = append(waits, w)
	}
	ws.next = time.Time{}
	ws.mu.Unlock()
	for _, w := range waits {
		if ws.isDue(w, review) {
			due = append(due, w.candidate.Pod)
		}
	}
	return due
}

func (ws *Waits) isDue(w *wait, review Review) bool {
	uid, outdated := w.candidate.UID, ws.outdated(w, review)
	exists, passes := review.Exists(uid), false
	if len(outdated) > 0 {
		c := review.Refresh(w.candidate)
		for i, old := range outdated {
			r := review.Judge(c, old.node.Name)
			if passes = r == nil; passes {
				break
			}
			outdated[i] = refusalOf(c, r)
		}
	}

	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.waits[uid] != w {
		return false // its next attempt has begun
	}
	for i, r := range outdated {
		w.refusals[i] = r
	}
	// A hold that turns into a shortage frees the pod to preempt, and the reverse must start its clock.
	turned := len(outdated) > 0 && w.held != slices.ContainsFunc(w.refusals, func(r refusal) bool { return r.cause.IsHold() })
	due := passes || turned || len(outdated) > 0 && !exists || !w.wakeAt.IsZero() && !review.Now.Before(w.wakeAt)
	if due {
		if w.refusals, w.wakeAt, w.wakes = nil, review.Now.Add(wakeInterval), w.wakes+1; !exists || w.wakes == mostWakes {
			ws.end(uid, exists)
			return true
		}
	}
	ws.next = state.Earliest(ws.next, w.wakeAt)
	for i := range w.refusals {
		if r := &w.refusals[i]; !review.Now.Before(r.lookAt) || r.node.Revision.Load() > r.revision {
			ws.reviewSoon(review.Now)
		} else {
			ws.next = state.Earliest(ws.next, r.lookAt)
		}
	}
	return due
}

// outdated returns, by index, the refusals whose turn it is to be judged again.
func (ws *Waits) outdated(w *wait, review Review) (outdated map[int]refusal) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	outdated = map[int]refusal{}
	for range w.refusals {
		w.turn = (w.turn + 1) % len(w.refusals)
		if r := &w.refusals[w.turn]; !review.Now.Before(r.lookAt) || r.isOutdated(review.Revision) {
			if outdated[w.turn] = *r; len(outdated) == mostAtOnce {
				ws.reviewSoon(review.Now)
				break
			}
		}
	}
	return outdated
}
