package wake

// A review judges again the refusals that may no longer stand, and wakes the
// pods whose next attempt would end differently.
//
// Bound: mostAtOnce refusals of one pod in one review, and mostWakes wakes for one wait.

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

const (
	mostAtOnce = 32
	// A pod that is woken in the middle of an attempt only goes into backoff. So it
	// is woken again every wakeInterval, until its next attempt begins or mostWakes times.
	mostWakes    = 4
	wakeInterval = 250 * time.Millisecond
)

// Review is the ledger at one moment and revision, as a review needs it.
type Review struct {
	Now      time.Time
	Revision uint64
	// Exists reports whether the watch shows the pod.
	Exists func(types.UID) bool
	// Refresh returns a copy of the candidate for this moment.
	Refresh func(*judge.Candidate) *judge.Candidate
	// Judge returns nil if the candidate may go to the node now, or if the node has gone.
	Judge func(c *judge.Candidate, nodeName string) *judge.Refusal
}

// Reason says why a pod is woken.
type Reason string

const (
	// RefusalEnded means that a node that refused the pod no longer does.
	RefusalEnded Reason = "RefusalEnded"
	// RefusalChanged means that a hold has become a shortage, which frees the pod
	// to preempt, or that a shortage has become a hold, whose clock must start.
	RefusalChanged Reason = "RefusalChanged"
	// PodUnknown means that the watch does not show the pod, so its wait cannot be kept.
	PodUnknown Reason = "PodUnknown"
	// Timer means that the pod was to be woken now, whatever the verdicts.
	Timer Reason = "Timer"
)

// Wake is a pod that should try again.
type Wake struct {
	Pod    *v1.Pod
	Reason Reason
	// Node is the one whose refusal ended, for RefusalEnded.
	Node string
}

// recheck is one refusal of a wait, taken out to be judged without the lock.
type recheck struct {
	index int
	refusal
}

// outcome is what a review finds out about one wait.
type outcome struct {
	// wakes is the wait's count when the review began.
	wakes    int
	rechecks []recheck
	// passesOn is a node that no longer refuses the pod, or "".
	passesOn string
	exists   bool
}

// Due reviews every wait, and returns the pods that should try again now.
func (ws *Waits) Due(review Review) []Wake {
	ws.mu.Lock()
	waits := slices.Collect(maps.Values(ws.waits))
	ws.next = time.Time{}
	ws.mu.Unlock()

	var due []Wake
	for _, w := range waits {
		o := ws.takeOutdated(w, review)
		o.exists = review.Exists(w.candidate.UID)
		o.passesOn = judgeAgain(w.candidate, o.rechecks, review)
		reason := ws.settle(w, o, review.Now)
		if reason != "" {
			due = append(due, Wake{Pod: w.candidate.Pod, Reason: reason, Node: o.passesOn})
		}
	}
	return due
}

// takeOutdated copies the refusals that may no longer stand. Each call goes on
// where the last one stopped, so that every refusal gets its turn.
func (ws *Waits) takeOutdated(w *wait, review Review) outcome {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var rechecks []recheck
	for range w.refusals {
		w.turn = (w.turn + 1) % len(w.refusals)
		r := &w.refusals[w.turn]
		rivalsMayHaveMoved := r.cause == claims.OtherScheduler && review.Revision > r.revision
		if !r.isOutdated(review.Now) && !rivalsMayHaveMoved {
			continue
		}
		rechecks = append(rechecks, recheck{index: w.turn, refusal: *r})
		if len(rechecks) == mostAtOnce {
			ws.reviewSoon(review.Now)
			break
		}
	}
	return outcome{wakes: w.wakes, rechecks: rechecks}
}

// isOutdated reports whether the refusal's time is up, or its node has changed.
func (r *refusal) isOutdated(now time.Time) bool {
	return !now.Before(r.recheckAt) || r.node.Revision.Load() > r.revision
}

// judgeAgain replaces each refusal by today's. It stops at the first node that
// passes the pod, and returns its name.
func judgeAgain(begun *judge.Candidate, rechecks []recheck, review Review) (passesOn string) {
	if len(rechecks) == 0 {
		return ""
	}
	c := review.Refresh(begun)
	for i := range rechecks {
		nodeName := rechecks[i].node.Name
		r := review.Judge(c, nodeName)
		if r == nil {
			return nodeName
		}
		rechecks[i].refusal = refusalOf(c, r)
	}
	return ""
}

// settle stores the new verdicts and plans the next review. It returns why the
// pod must be woken, or "" if it sleeps on.
func (ws *Waits) settle(w *wait, o outcome, now time.Time) Reason {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	uid := w.candidate.UID
	if ws.waits[uid] != w {
		return "" // its next attempt has begun
	}
	if w.wakes != o.wakes {
		return "" // another review has woken the pod meanwhile, and dropped its refusals
	}
	for _, r := range o.rechecks {
		w.refusals[r.index] = r.refusal
	}

	var reason Reason
	switch {
	case o.passesOn != "":
		reason = RefusalEnded
	case len(o.rechecks) > 0 && w.held != w.hasHold():
		reason = RefusalChanged
	case len(o.rechecks) > 0 && !o.exists:
		reason = PodUnknown
	case !w.wakeAt.IsZero() && !now.Before(w.wakeAt):
		reason = Timer
	default:
		ws.planNextReview(w, now)
		return ""
	}

	w.refusals = nil
	w.wakes++
	switch {
	case !o.exists:
		ws.forget(uid)
	case w.wakes == mostWakes:
		delete(ws.waits, uid)
	default:
		w.wakeAt = now.Add(wakeInterval)
		ws.reviewBy(w.wakeAt)
	}
	return reason
}

func (w *wait) hasHold() bool {
	return slices.ContainsFunc(w.refusals, func(r refusal) bool { return r.cause.IsHold() })
}

func (ws *Waits) planNextReview(w *wait, now time.Time) {
	ws.reviewBy(w.wakeAt)
	for i := range w.refusals {
		r := &w.refusals[i]
		if r.isOutdated(now) {
			ws.reviewSoon(now)
		} else {
			ws.reviewBy(r.recheckAt)
		}
	}
}
