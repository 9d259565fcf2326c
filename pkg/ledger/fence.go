package ledger

// Another scheduler does not honour our nominations, so a victim's replacement
// would race our preemptor for the room. A fence is a taint that keeps such
// pods off the node from before the victim is evicted until the preemptor is bound.
//
// Bound: fenceLinger after the binding, and claims.RetryTime after the victims'
// grace periods, but never beyond claims.LongestPreemption.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/taints"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// fenceLinger lets the other scheduler see the binding before it sees the taint go. Those come on different watches.
	fenceLinger = time.Second
	// nominationLag is how long a nomination may take to show, behind other writes.
	nominationLag = 5 * time.Second
)

type fence struct {
	node      string
	victim    types.UID
	at, until time.Time
	// raisedAt is zero while no other scheduler's pod could take the room.
	raisedAt time.Time
}

func (f *fence) standsSince(now time.Time) time.Time {
	if f == nil || !now.Before(f.until) {
		return time.Time{}
	}
	return f.raisedAt
}

// Preempting records that a victim is about to be evicted for one of our pods.
func (l *Ledger) Preempting(preemptor types.UID, victim *v1.Pod, nodeName string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, f := l.state.Present(nodeName), l.fences[preemptor]
	if n == nil {
		return
	}
	if f == nil || f.node != nodeName {
		f = &fence{node: nodeName}
		l.fences[preemptor] = f
	}
	seconds := min(ptr.Deref(victim.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds), int64(claims.LongestPreemption.Seconds()))
	f.victim, f.at, f.until = victim.UID, now, state.Latest(f.until, now.Add(min(time.Duration(seconds)*time.Second+claims.RetryTime, claims.LongestPreemption)))
	comesBack := len(victim.OwnerReferences) > 0 && !l.state.Owns(victim.Spec.SchedulerName)
	if f.raisedAt.IsZero() && comesBack && !state.PlacementOf(&v1.Pod{Spec: v1.PodSpec{Tolerations: victim.Spec.Tolerations}}).Allows(fenced(&v1.Node{}), nil) {
		f.raisedAt = now
	}
}

// LastVictim returns the pod that was last evicted for a preemptor that still waits, and its node.
func (l *Ledger) LastVictim(preemptor types.UID) (victim types.UID, nodeName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.fences[preemptor]; f != nil {
		return f.victim, f.node
	}
	return "", ""
}

// Fences returns the nodes that should have the taint now, each with the latest
// time that it may stay. more says that the answer may change with no further preemption.
func (l *Ledger) Fences(now time.Time) (until map[string]time.Time, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	until = map[string]time.Time{}
	for uid, f := range l.fences {
		n := l.state.Present(f.node)
		if n == nil || !l.needs(l.state.Pods[uid], f, now) {
			delete(l.fences, uid)
			continue
		}
		if f.raisedAt.IsZero() && !l.state.Pods[uid].IsBound() && l.rivals.WouldStop(n, fenced(n.Object)) {
			f.raisedAt = now
		}
		if !f.raisedAt.IsZero() {
			until[f.node] = state.Latest(until[f.node], f.until)
		}
	}
	return until, len(l.fences) > 0
}

// DropFences is for a caller that cannot taint nodes.
func (l *Ledger) DropFences() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.fences)
}

func (l *Ledger) needs(preemptor *state.Pod, f *fence, now time.Time) bool {
	switch {
	case !now.Before(f.until):
		return false
	case preemptor == nil: // the scheduler may have preempted for it before we have heard of it
		return now.Before(f.at.Add(nominationLag))
	case preemptor.IsBound():
		return preemptor.Node == f.node && now.Before(preemptor.PlacedAt.Add(fenceLinger))
	default:
		return preemptor.Unbound.Status.NominatedNodeName == f.node || now.Before(f.at.Add(nominationLag))
	}
}

func fenced(node *v1.Node) *v1.Node {
	return &v1.Node{ObjectMeta: node.ObjectMeta, Spec: v1.NodeSpec{Taints: []v1.Taint{taints.Fence()}}}
}
