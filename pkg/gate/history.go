package gate

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/feed"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

const (
	// StuckAfter is how many denials in a row show that a scheduler keeps picking
	// nodes that the gate denies.
	StuckAfter = 3
	// historyTimeout is well beyond a scheduler's longest backoff, and beyond giveUpTime.
	historyTimeout = 2 * time.Minute
	// longestBackoff is kube-scheduler's.
	longestBackoff = 10 * time.Second
)

// denial is a pod's unbroken run of denials.
// A stored one is never changed.
type denial struct {
	pod types.NamespacedName
	// at and node are those of the last.
	at   time.Time
	node string
	// Of all its denials, so many were for holds, so many for traps, and so many came after it had preempted.
	count, holds, traps, preemptions int
	// rebound says that we have sent the binding again ourselves.
	rebound bool
	steering
}

// refusedBinding is a binding whose pod does not fit.
type refusedBinding struct {
	ledger.Write
	refusal *judge.Refusal
	past    denial
	at      time.Time
	// seemsToFit says that the scheduler may pick the node again, even when it has caught up.
	seemsToFit bool
	// trap says that it is also refused there for a lasting cause.
	trap bool
	// preempted says that the scheduler has evicted pods for this binding, or in vain for another pod of its workload.
	preempted bool
}

// retryAfter is how long kube-scheduler waits after one more error. It ends backoffs on whole seconds.
func retryAfter(errors int) time.Duration {
	return min(time.Second<<min(errors, 4), longestBackoff) + time.Second
}

// beginReview returns the pod's denials so far, and whether the gate may deny its scheduler's bindings.
func (g *Gate) beginReview(pod *v1.Pod) (past denial, enforces bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if d := g.denials[pod.UID]; d != nil {
		past = *d
	}
	if past.count > 0 && !past.rebound {
		g.noteRetry(pod.Spec.SchedulerName)
	}
	return past, g.enforces(pod.Spec.SchedulerName)
}

func (g *Gate) refusedBinding(write ledger.Write, refusal *judge.Refusal, past denial, now time.Time) *refusedBinding {
	b := &refusedBinding{Write: write, refusal: refusal, past: past, at: now, seemsToFit: refusal.SeemsToFit(write.Cost)}
	b.trap = refusal.Cause.IsLasting() && (b.seemsToFit || !refusal.Cause.IsAboutRoom())
	if b.trap {
		hasVictims := past.nominated != write.Node && g.ledger.HasPreempted(write.Pod.UID, write.Node)
		b.preempted = hasVictims || g.preemptsInVain(write.Pod)
	}
	return b
}

// endReview returns the number of the pod's denials in a row. refused is nil unless the gate could have denied it.
func (g *Gate) endReview(pod *v1.Pod, refused *refusedBinding, denied bool, now time.Time) (denials int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if refused != nil && refused.trap {
		g.noteTrapped(refused)
	}
	if refused != nil {
		g.loop.Poke()
	} else {
		g.noteAdmitted(pod)
	}
	if !denied {
		delete(g.denials, pod.UID)
		g.allowed[pod.UID] = now
		return 0
	}
	d := refused.past
	d.pod = types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	d.at, d.node, d.count = now, refused.Node, d.count+1
	if refused.refusal.Cause.IsHold() {
		d.holds++
	}
	if refused.trap {
		d.traps++
	}
	if refused.preempted {
		d.preemptions++
	}
	d.steering = d.after(refused)
	g.denials[pod.UID] = &d
	return d.count
}

func (g *Gate) onPodUpdate(oldObject, newObject any) {
	old, wasUnbound := oldObject.(*v1.Pod)
	if !wasUnbound {
		return
	}
	switch pod := newObject.(type) {
	case *v1.Pod:
		g.onAttempt(old, pod)
	case *feed.BoundPod:
		if old.UID == pod.UID {
			g.onBound(pod)
		}
	}
}

func (g *Gate) onBound(pod *feed.BoundPod) {
	g.mu.Lock()
	_, reviewed := g.allowed[pod.UID]
	delete(g.allowed, pod.UID)
	delete(g.denials, pod.UID)
	g.mu.Unlock()
	if !reviewed && g.options.Unreviewed != nil {
		g.options.Unreviewed(pod.Namespace)
	}
}

// Sweep is what one call of Gate.Sweep found.
type Sweep struct {
	// Lapsed counts the writes that were allowed and never landed.
	Lapsed int
	// Stuck counts the pods with StuckAfter denials in a row that are still being denied.
	Stuck int
	// Parked counts the pods that have our scheduling gate, as of the leader's last look.
	Parked int
	// GaveUp names the schedulers that are only audited because one of them did not retry a denied binding.
	GaveUp []string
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
	maps.DeleteFunc(g.allowed, func(_ types.UID, at time.Time) bool { return now.Sub(at) > historyTimeout })
	maps.DeleteFunc(g.denials, func(_ types.UID, d *denial) bool { return now.Sub(d.at) > historyTimeout })
	sweep := Sweep{Lapsed: lapsed, Parked: len(g.parking.announced), GaveUp: g.gaveUp(), Idle: !more && len(g.allowed)+len(g.denials) == 0}
	for _, d := range g.denials {
		if d.count >= StuckAfter && now.Sub(d.at) < giveUpTime {
			sweep.Stuck++
		}
	}
	return sweep
}
