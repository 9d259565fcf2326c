package learn

// A pod's failure comes on the watch of Failed pods, and its departure on that of
// live ones, in either order. What the message alone shows is learned at once.
// The kubelet's count is compared with ours only once both have come.
//
// Bound: a node keeps mostEarlyFailures failures that wait for their departure.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const mostEarlyFailures = 128

// Failure is a pod that failed on its node.
type Failure struct {
	UID types.UID
	// Name is only for logs.
	Name types.NamespacedName
	Node string
	// Failure is nil unless the kubelet rejected the pod.
	*admission.Failure
	// Preempted says that the kubelet killed the pod to make room for a critical one.
	Preempted bool
	// At is when the pod failed.
	At time.Time
	// Past says that the pod failed before the ledger started.
	Past bool
	// WatchedSince is when the ledger started. It saw no binding before that.
	WatchedSince time.Time
}

func (f *Failure) isRejection() bool { return f.Failure != nil }

// dependsOnNeighbours reports whether the other pods on the node could explain the rejection.
func (f *Failure) dependsOnNeighbours() bool {
	return f.Shows == admission.Usage || f.Trait.Kind == admission.TraitHostPorts
}

// isStillTrue reports whether a rejection from before we started says anything of
// today. Most depend on pods that may have left since, or on a condition that the API shows by now.
func (f *Failure) isStillTrue() bool {
	if f.Shows != admission.Lack && f.Shows != admission.OwnFault {
		return false
	}
	switch f.Trait.Kind {
	case admission.TraitAny, admission.TraitEvictable, admission.TraitFragile, admission.TraitHostPorts:
		return false
	default:
		return true
	}
}

// Fail learns from a failed pod.
func (m *Memory) Fail(f Failure, now time.Time) {
	n := m.nodes[m.Nodes[f.Node]]
	if n == nil || n.Kubelet.IsVirtual() {
		return
	}
	if f.Past {
		m.recall(n, f, now)
		return
	}
	if f.isRejection() && !f.dependsOnNeighbours() {
		m.learn(n, f)
	}
	if d := n.departureOf(f.UID); d != nil {
		m.explainDeparture(n, f, d)
	} else {
		// The watch of live pods is behind, and so is what it shows of the node.
		n.earlyFailures = slices.DeleteFunc(n.earlyFailures, func(old Failure) bool { return now.Sub(old.At) > verdictTimeout })
		n.earlyFailures = state.AppendBounded(n.earlyFailures, f, mostEarlyFailures)
	}
	m.Touch(n.Node)
}

// recall learns from a failure that was listed at start-up.
func (m *Memory) recall(n *node, f Failure, now time.Time) {
	isRecent := !f.At.Before(n.curedAt) && now.Sub(f.At) <= 2*m.Args.MaxRejectionBackoff.Duration
	if isRecent && f.isRejection() && f.isStillTrue() {
		m.learn(n, f)
		m.Touch(n.Node)
	}
}

// applyEarlyFailure follows a pod's departure. It reports whether the pod's rejection had come first.
func (m *Memory) applyEarlyFailure(n *node, uid types.UID) (rejected bool) {
	i := slices.IndexFunc(n.earlyFailures, func(f Failure) bool { return f.UID == uid })
	if i < 0 {
		return false
	}
	f := n.earlyFailures[i]
	n.earlyFailures = slices.Delete(n.earlyFailures, i, i+1)
	if d := n.departureOf(uid); d != nil {
		m.explainDeparture(n, f, d)
	}
	return f.isRejection()
}

// explainDeparture runs once both the failure and the departure of a pod are known.
func (m *Memory) explainDeparture(n *node, f Failure, d *departure) {
	d.heldUntil = time.Time{}
	d.killedByKubelet = f.Preempted
	d.rejected = f.isRejection() && !d.Admitted
	if f.Preempted && n.mirroredIn <= d.leftIn {
		// No mirror pod has shown yet who took the room.
		d.heldUntil = d.at.Add(m.Args.MaxHold.Duration)
	}
	if !f.isRejection() {
		return
	}
	if f.Shows == admission.Crowding && n.anotherLeftAfter(d) {
		m.EaseCrowding(n.Node, f.At) // what crowded it out may have left already
	}
	// A restarted kubelet judges its running pods again, and counts only some of them each time.
	// And a pod that was bound before we started may have met neighbours that we never saw.
	if !d.Admitted && !d.PlacedAt.Before(f.WatchedSince) {
		m.compareBooks(n, f, d)
	}
}

// anotherLeftAfter reports whether an admitted pod has left since this one was bound.
func (n *node) anotherLeftAfter(d *departure) bool {
	return slices.ContainsFunc(n.departures, func(other *departure) bool {
		return other.UID != d.UID && other.Admitted && other.leftIn > d.BoundIn
	})
}

// compareBooks looks for what the kubelet counted and the API did not show.
func (m *Memory) compareBooks(n *node, f Failure, d *departure) {
	visible := n.booksBefore(d)
	switch {
	case f.SawLess(&visible):
		stale := *f.Failure
		stale.Shows = admission.Staleness
		f.Failure = &stale
		m.learn(n, f)
	case f.Shows == admission.Usage:
		m.oweUnseen(n, f, d, f.UsedOf(&visible)-visible.Used(f.Resource))
	case f.Trait.Kind == admission.TraitHostPorts && !visible.HoldsPortOf(f.Pod):
		m.learn(n, f)
	}
}

// booksBefore counts the pods that the API showed and the kubelet may have had
// when it judged the departed one. In doubt a pod counts, so that no debt is made up.
func (n *node) booksBefore(judged *departure) admission.Node {
	cameFirst := func(p *state.Pod) bool {
		return p.BoundIn < judged.BoundIn || p.Admitted && judged.mayFollow(p)
	}
	books := n.Empty
	for _, p := range n.Bound {
		if p.StaticPod != "" || cameFirst(p) {
			books.AddBound(p.Cost)
		}
	}
	for _, d := range n.departures {
		wasStillThere := d.UID != judged.UID && !d.rejected && d.leftIn > judged.BoundIn
		if wasStillThere && cameFirst(d.Pod) {
			books.AddBound(d.Cost)
		}
	}
	return books
}
