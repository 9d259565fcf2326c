package learn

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
	UID  types.UID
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

// outlastsItsMoment reports whether a rejection from before we started still says
// something. Most depend on pods that may have left since, or on a condition that the API shows by now.
func (f *Failure) outlastsItsMoment() bool {
	if f.Failure == nil || f.Shows != admission.Lack && f.Shows != admission.OwnFault {
		return false
	}
	passing := []admission.TraitKind{admission.TraitAny, admission.TraitEvictable, admission.TraitFragile, admission.TraitHostPorts}
	return !slices.Contains(passing, f.Trait.Kind)
}

// Fail learns from a failed pod.
func (m *Memory) Fail(f Failure, now time.Time) {
	n := m.nodes[m.Nodes[f.Node]]
	if n == nil || n.Kubelet.IsVirtual() {
		return
	}
	if f.Past {
		isRecent := !f.At.Before(n.curedAt) && now.Sub(f.At) <= 2*m.Args.MaxRejectionBackoff.Duration
		if isRecent && f.outlastsItsMoment() {
			m.learn(n, f)
			m.Touch(n.Node)
		}
		return
	}
	if f.Failure != nil && f.Shows != admission.Usage && f.Trait.Kind != admission.TraitHostPorts {
		m.learn(n, f)
	}
	if d := n.departureOf(f.UID); d != nil {
		m.compareBooks(n, f, d)
	} else {
		// The watch of live pods is behind, and so is what it shows of the node.
		n.earlyFailures = slices.DeleteFunc(n.earlyFailures, func(old Failure) bool { return now.Sub(old.At) > verdictTimeout })
		n.earlyFailures = state.AppendBounded(n.earlyFailures, f, mostEarlyFailures)
	}
	m.Touch(n.Node)
}

// catchUp follows a pod's departure, and reports whether its rejection has been seen.
func (m *Memory) catchUp(n *node, uid types.UID) (rejected bool) {
	if i := slices.IndexFunc(n.earlyFailures, func(f Failure) bool { return f.UID == uid }); i >= 0 {
		if d := n.departureOf(uid); d != nil {
			m.compareBooks(n, n.earlyFailures[i], d)
		}
		rejected = n.earlyFailures[i].Failure != nil
		n.earlyFailures = slices.Delete(n.earlyFailures, i, i+1)
	}
	return rejected
}

// compareBooks looks for what the kubelet counted and the API did not show. d is the pod's departure.
func (m *Memory) compareBooks(n *node, f Failure, d *departure) {
	d.heldUntil, d.preempted, d.rejected = time.Time{}, f.Preempted, f.Failure != nil && !d.Admitted
	if f.Preempted && n.mirroredIn <= d.leftIn {
		d.heldUntil = d.at.Add(m.Args.MaxHold.Duration)
	}
	if f.Failure == nil {
		return
	}
	leftMeanwhile := func(other *departure) bool { return other.UID != d.UID && other.Admitted && other.leftIn > d.BoundIn }
	if f.Shows == admission.Crowding && slices.ContainsFunc(n.departures, leftMeanwhile) {
		m.EaseCrowding(n.Node, f.At) // what crowded it out may have left already
	}
	// A restarted kubelet judges its running pods again, and counts only some of them each time.
	// And a pod that was bound before we started may have met neighbours that we never saw.
	if d.Admitted || d.PlacedAt.Before(f.WatchedSince) {
		return
	}
	switch visible := n.booksBefore(d); {
	case f.SawLess(&visible):
		stale := *f.Failure
		stale.Shows, f.Failure = admission.Staleness, &stale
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
	books := n.Empty
	cameFirst := func(p *state.Pod) bool { return p.BoundIn < judged.BoundIn || p.Admitted && judged.mayFollow(p) }
	for _, p := range n.Bound {
		if p.StaticPod != "" || cameFirst(p) {
			books.AddBound(p.Cost)
		}
	}
	for _, d := range n.departures {
		if d.UID != judged.UID && !d.rejected && d.leftIn > judged.BoundIn && cameFirst(d.Pod) {
			books.AddBound(d.Cost)
		}
	}
	return books
}
