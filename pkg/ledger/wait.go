package ledger

// No cluster event marks the end of a debt or a hold, so the ledger remembers
// the pods that they keep waiting, and says when each should try again.

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// reviewDelay gathers a burst of events into one review.
	reviewDelay = 25 * time.Millisecond
	// delayPerWait spaces reviews further when many pods wait, since a review holds the lock.
	delayPerWait = 100 * time.Microsecond
	// watchedNodes bounds the memory and the review of one wait. Refusals
	// from further nodes end it by their deadline, or after recheckInterval.
	watchedNodes = 8
	// A pod that is woken in the middle of an attempt only goes into backoff.
	// So it is woken again, until its next attempt begins or this many times.
	mostWakes    = 4
	wakeInterval = 250 * time.Millisecond
)

type wait struct {
	candidate *Candidate
	held      bool
	nodes     []string
	// reviewAt is the first deadline on those nodes, and wakeAt the first elsewhere.
	reviewAt, wakeAt time.Time
	wakes            int
}

// Wait has the candidate returned by Due when a debt or hold no longer refuses
// it. An Occupied node needs no wait, since only cluster events change it.
func (l *Ledger) Wait(c *Candidate, refusal *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wait(c, refusal)
}

func (l *Ledger) waitOf(c *Candidate) *wait {
	if l.waits[c.pod.UID] == nil {
		l.waits[c.pod.UID] = &wait{candidate: c}
	}
	return l.waits[c.pod.UID]
}

// wakeSoon leaves the pod's scheduler time to learn what the ledger has.
func (l *Ledger) wakeSoon(c *Candidate, now time.Time) {
	w := l.waitOf(c)
	w.wakeAt = earliest(w.wakeAt, now.Add(catchUpTime))
	l.nextReview = earliest(l.nextReview, w.wakeAt)
}

func (l *Ledger) wait(c *Candidate, refusal *Refusal) {
	uid := c.pod.UID
	if refusal.Cause == Unsupported {
		l.unsupported[uid] = c
		if !refusal.retryAt.IsZero() || l.kubeletsRevision > c.revision || l.pods[uid] == nil {
			l.wakeSoon(c, c.now) // the refusal may be out of date already
		}
		return
	}
	w := l.waitOf(c)
	if refusal.Cause.IsHold() && !w.held {
		w.held = true
		l.holdClocks[uid] = holdClock{spent: l.holdClocks[uid].spent, since: c.now}
	}
	if len(w.nodes) < watchedNodes && refusal.Cause != Denied {
		w.nodes = append(w.nodes, refusal.Node)
		w.reviewAt = earliest(w.reviewAt, refusal.retryAt)
	} else {
		w.wakeAt = earliest(w.wakeAt, earliest(refusal.retryAt, c.now.Add(recheckInterval)))
	}
	l.nextReview = earliest(l.nextReview, earliest(w.wakeAt, refusal.retryAt))
	if c.revision != l.revision {
		// The refusal may be out of date already.
		l.nextReview = earliest(l.nextReview, c.now.Add(reviewDelay))
	}
}

// WaitAfterPlacement is Wait for a refusal of the node that was chosen.
func (l *Ledger) WaitAfterPlacement(c *Candidate, refusal *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waitAfterPlacement(c, refusal)
}

// waitAfterPlacement is for a refusal after a node was chosen. Other nodes may
// have room, so the pod tries again as soon as its scheduler knows what we do.
func (l *Ledger) waitAfterPlacement(c *Candidate, refusal *Refusal) {
	l.wait(c, refusal)
	l.wakeSoon(c, c.now)
}

func (l *Ledger) stopWaiting(uid types.UID) {
	delete(l.waits, uid)
	delete(l.holdClocks, uid)
	delete(l.denials, uid)
	delete(l.unsupported, uid)
}

// NextDue returns when Due should next be called, or the zero time for never.
func (l *Ledger) NextDue() time.Time {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.nextReview
}

// Due returns the waiting pods that should try again now.
func (l *Ledger) Due(now time.Time) []*v1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	var due []*v1.Pod
	statements := map[string]*Statement{}
	l.nextReview = time.Time{}
	for uid, w := range l.waits {
		if l.stillWaits(w, statements, now) {
			l.nextReview = earliest(l.nextReview, earliest(w.reviewAt, w.wakeAt))
			continue
		}
		due = append(due, w.candidate.pod)
		switch w.wakes++; {
		case l.pods[uid] == nil:
			l.stopWaiting(uid) // it was deleted during its attempt
		case w.wakes == mostWakes:
			delete(l.waits, uid)
		default:
			w.reviewAt, w.wakeAt = time.Time{}, now.Add(wakeInterval)
			l.nextReview = earliest(l.nextReview, w.wakeAt)
		}
	}
	return due
}

// stillWaits reports whether another attempt would end as the last one did.
func (l *Ledger) stillWaits(w *wait, statements map[string]*Statement, now time.Time) bool {
	if !w.wakeAt.IsZero() && !now.Before(w.wakeAt) {
		return false
	}
	if w.wakes > 0 || len(w.nodes) == 0 || now.Before(w.reviewAt) && !l.changedFor(w) {
		return true
	}
	w.candidate, w.reviewAt = l.refresh(w.candidate, now), time.Time{}
	same := false
	for _, name := range w.nodes {
		if statements[name] == nil {
			statements[name] = l.drawOwn(name, "", now)
		}
		if statements[name] == nil {
			continue
		}
		refusal := statements[name].Judge(w.candidate)
		if refusal == nil {
			return false
		}
		// A hold that turns into a shortage frees the pod to preempt.
		same = same || (refusal.Cause != Occupied && refusal.Cause.IsHold() == w.held)
		w.reviewAt = earliest(w.reviewAt, refusal.retryAt)
	}
	return same
}

func (l *Ledger) changedFor(w *wait) bool {
	seen := w.candidate.revision
	return (w.held && l.flights.revision > seen) || slices.ContainsFunc(w.nodes, func(name string) bool {
		a := l.accounts[name]
		return a == nil || a.revision > seen
	})
}
