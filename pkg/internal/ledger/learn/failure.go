package learn

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const mostEarlyFailures = 128

// Failure is ledger.Failure, which describes it.
type Failure struct {
	UID  types.UID
	Node string
	*admission.Failure
	Preempted bool
	At        time.Time
	Past      bool
}

// Fail learns from a failed pod.
func (m *Memory) Fail(f Failure, now time.Time) {
	n := m.nodes[m.Nodes[f.Node]]
	if n == nil || f.Past && (f.At.Before(n.curedAt) || now.Sub(f.At) > 2*m.Args.MaxRejectionBackoff.Duration) {
		return
	}
	if f.Failure != nil && f.Shows != admission.Usage && f.Trait.Kind != admission.TraitHostPorts {
		m.learn(n, f)
	}
	if d := n.departureOf(f.UID); d != nil || f.Past {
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
		m.compareBooks(n, n.earlyFailures[i], n.departureOf(uid))
		rejected = n.earlyFailures[i].Failure != nil
		n.earlyFailures = slices.Delete(n.earlyFailures, i, i+1)
	}
	return rejected
}

// compareBooks looks for what the kubelet counted and the API did not show. d is
// the pod's departure, or nil for a past failure.
func (m *Memory) compareBooks(n *node, f Failure, d *departure) {
	if d != nil {
		d.heldUntil, d.preempted, d.rejected = time.Time{}, f.Preempted, f.Failure != nil && !d.Admitted
		if f.Preempted && n.mirroredIn <= d.leftIn {
			d.heldUntil = d.at.Add(m.Args.MaxHold.Duration)
		}
	}
	if f.Failure != nil && f.Shows == admission.Crowding && d != nil && slices.ContainsFunc(n.departures, func(other *departure) bool {
		return other.UID != d.UID && other.Admitted && other.leftIn > d.BoundIn
	}) {
		m.EaseCrowding(n.Node, f.At) // what crowded it out may have left already
	}
	// A restarted kubelet judges its running pods again, and counts only some of them each time.
	if f.Failure == nil || d != nil && d.Admitted {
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
		if judged == nil || p.StaticPod != "" || cameFirst(p) {
			books.AddBound(p.Cost)
		}
	}
	for _, d := range n.departures {
		if judged != nil && d.UID != judged.UID && !d.rejected && d.leftIn > judged.BoundIn && cameFirst(d.Pod) {
			books.AddBound(d.Cost)
		}
	}
	return books
}
