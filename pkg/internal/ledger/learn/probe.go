package learn

// A probe is the one pod that finds out whether a kubelet will admit its like.
//
// Bound: verdictTimeout, or lateVerdictTimeout where the rejection comes after admission.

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

// backoff is the time until the next probe, or until the verdict on the last.
type backoff struct {
	last, until time.Time
	length      time.Duration
	probe       types.UID
}

// fail doubles the length for a new round of failures. A burst counts once.
func (b *backoff) fail(f Failure, base, most time.Duration) {
	switch since := f.At.Sub(b.last); {
	case b.length == 0 || since > 2*most:
		b.length = base
	case b.probe == f.UID || since >= b.length:
		b.length *= 2
	}
	b.length, b.last, b.probe = min(b.length, most), state.Latest(b.last, f.At), ""
	b.until = b.last.Add(b.length)
}

func (b *backoff) endProbe(uid types.UID, at time.Time) (ended bool) {
	if ended = b.probe == uid && at.Before(b.until); ended {
		b.until = at
	}
	return ended
}

// reset lets the next pod probe, and starts the backoff afresh.
func (b *backoff) reset(at time.Time) {
	if b.length = 0; b.probe == "" {
		b.until = state.Earliest(b.until, at)
	}
}

// StartProbes is for a pod that is about to be given a node that is present. books does not count the pod.
func (m *Memory) StartProbes(given *state.Node, a *claims.Applicant, books *admission.Node, now time.Time) {
	n := m.nodes[given]
	if m.Args.RejectionBackoff.Duration == 0 {
		return
	}
	for _, trait := range n.Kubelet.Unknown(a.Needs) {
		if !n.isPooled() {
			n.lessons.open(trait)
		} else if n.lessons[trait] == nil && m.pools[n.Pool][trait] == nil {
			m.shared(n, trait)
		}
	}
	m.eachLesson(n, now, func(trait admission.Trait, lesson *lesson, shared, inForce bool) {
		if (!inForce || lesson.probe == a.UID) && a.Needs.Has(trait) {
			if lesson.probe, lesson.until = a.UID, now.Add(verdictTimeout); shared {
				m.touchPool(n.Pool)
			}
		}
	})
	// The first pod that needs a lapsed debt's room is its probe.
	for name, debt := range n.unseen {
		if cost := books.Cost(a.Cost, name); !now.Before(debt.until) && !a.Exempt && cost > 0 && books.Used(name)+debt.amount+cost > books.Allocatable(name) {
			debt.probe, debt.until = a.UID, now.Add(verdictTimeout)
		}
	}
}

// EndProbes is for a pod that will bring no verdict from a node after some time.
func (m *Memory) EndProbes(given *state.Node, uid types.UID, after time.Time) {
	n := m.nodes[given]
	if n == nil {
		return
	}
	for scope, ls := range [...]lessons{n.lessons, m.pools[n.Pool]} {
		for _, lesson := range ls {
			if lesson.endProbe(uid, after) && scope > 0 {
				m.touchPool(n.Pool)
			}
		}
	}
	for _, debt := range n.unseen {
		debt.endProbe(uid, after)
	}
}

// noteAdmitted takes a kubelet's yes as the end of what the pod was probing.
func (m *Memory) noteAdmitted(n *node, p *state.Pod, at time.Time) {
	proven := slices.Clone(p.Capabilities)
	for _, ls := range [...]lessons{n.lessons, m.pools[n.Pool]} {
		for trait, lesson := range ls {
			switch {
			case lesson.probe != p.UID:
			case trait.IsConfigured():
				proven = append(proven, trait)
			case lesson.rejection.IsLate() && !p.Running:
				lesson.until = at.Add(lateVerdictTimeout)
			default:
				delete(ls, trait)
			}
		}
	}
	for _, trait := range proven {
		proof := n.lessons.open(trait)
		*proof = lesson{backoff: backoff{last: state.Latest(proof.last, at)}, provenOn: n.Node}
		m.shareProof(n, trait)
	}
}
