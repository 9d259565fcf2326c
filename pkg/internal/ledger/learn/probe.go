package learn

// A probe is the one pod that finds out whether a kubelet will admit its like,
// while the others wait. One goes when a lesson or an unseen debt lapses. One also
// goes the first time that a pod needs what no kubelet of the pool is known to have.
//
// Bound: verdictTimeout, or lateVerdictTimeout where the rejection comes after
// admission. Waiting for a first probe is a hold, so it also ends with MaxHold.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// verdictTimeout is the longest from a binding to its verdict. A kubelet that has just started takes 10 s.
	verdictTimeout = 15 * time.Second
	// lateVerdictTimeout outlasts a kubelet's wait for volumes.
	lateVerdictTimeout = 150 * time.Second
)

// backoff paces the probes of one lesson or debt.
type backoff struct {
	// last is the time of the last verdict.
	last time.Time
	// until is when the next probe may go. While one is out, it is when to give up on its verdict.
	until  time.Time
	length time.Duration
	// probe is the pod that is out, or "".
	probe types.UID
}

// fail doubles the length for a new round of failures. A burst counts once.
func (b *backoff) fail(f Failure, base, most time.Duration) {
	sinceLast := f.At.Sub(b.last)
	switch {
	case b.length == 0 || sinceLast > 2*most:
		b.length = base
	case b.probe == f.UID || sinceLast >= b.length:
		b.length *= 2
	}
	b.length = min(b.length, most)
	b.last = state.Latest(b.last, f.At)
	b.until = b.last.Add(b.length)
	b.probe = ""
}

func (b *backoff) startProbe(uid types.UID, now time.Time) {
	b.probe = uid
	b.until = now.Add(verdictTimeout)
}

// endProbe gives up on a pod's verdict at some time. It reports whether that changed anything.
func (b *backoff) endProbe(uid types.UID, at time.Time) bool {
	if b.probe != uid || !at.Before(b.until) {
		return false
	}
	b.until = at
	return true
}

// reset lets the next pod probe, and starts the backoff afresh.
func (b *backoff) reset(at time.Time) {
	b.length = 0
	if b.probe == "" {
		b.until = state.Earliest(b.until, at)
	}
}

// StartProbes makes a pod the probe of everything that it will put to the test.
// The pod is about to be reserved on a node that is present, and books does not count it.
func (m *Memory) StartProbes(given *state.Node, a *claims.Applicant, books *admission.Node, now time.Time) {
	if m.Args.RejectionBackoff.Duration == 0 {
		return
	}
	n := m.nodes[given]
	// A capability of which nothing is known gets a blank lesson, which is due for a probe.
	for _, trait := range n.Kubelet.Unknown(a.Needs) {
		if !n.isPooled() {
			n.lessons.open(trait)
		} else if n.lessons[trait] == nil && m.pools[n.Pool][trait] == nil {
			m.openPoolLesson(n, trait)
		}
	}
	for _, l := range m.lessonsFor(n, now) {
		wantsProbe := !l.inForce || l.probe == a.UID
		if !wantsProbe || !a.Needs.Has(l.trait) {
			continue
		}
		l.startProbe(a.UID, now)
		if l.ofPool {
			m.touchPool(n.Pool)
		}
	}
	// The first pod that needs a lapsed debt's room is its probe.
	for name, debt := range n.unseen {
		cost := books.Cost(a.Cost, name)
		needsTheRoom := cost > 0 && books.Used(name)+debt.amount+cost > books.Allocatable(name)
		if needsTheRoom && !a.Exempt && !now.Before(debt.until) {
			debt.startProbe(a.UID, now)
		}
	}
}

// EndProbes says that no verdict on a pod will come from a node after some time.
func (m *Memory) EndProbes(given *state.Node, uid types.UID, after time.Time) {
	n := m.nodes[given]
	if n == nil {
		return
	}
	for _, lesson := range n.lessons {
		lesson.endProbe(uid, after)
	}
	for _, lesson := range m.pools[n.Pool] {
		ended := lesson.endProbe(uid, after)
		if ended {
			m.touchPool(n.Pool)
		}
	}
	for _, debt := range n.unseen {
		debt.endProbe(uid, after)
	}
}

// noteAdmitted ends the lessons that an admitted pod was probing, and keeps a
// proof of each capability that it needed.
func (m *Memory) noteAdmitted(n *node, p *state.Pod, at time.Time) {
	proven := slices.Concat(p.Capabilities, n.lessons.endProbed(p, at), m.pools[n.Pool].endProbed(p, at))
	for _, trait := range proven {
		proof := n.lessons.open(trait)
		last := state.Latest(proof.last, at)
		*proof = lesson{backoff: backoff{last: last}, provenOn: n.Node}
		m.shareProof(n, trait)
	}
}

// endProbed ends the lessons whose probe has been admitted. It leaves and returns
// those that depend on configuration, which are to become proofs.
func (ls lessons) endProbed(p *state.Pod, at time.Time) (proven []admission.Trait) {
	for trait, lesson := range ls {
		if lesson.probe != p.UID {
			continue
		}
		switch {
		case trait.IsConfigured():
			proven = append(proven, trait)
		case lesson.rejection.IsLate() && !p.Running:
			lesson.until = at.Add(lateVerdictTimeout)
		default:
			delete(ls, trait)
		}
	}
	return proven
}
