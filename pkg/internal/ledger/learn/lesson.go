package learn

// A lesson keeps pods of one trait off a node that rejected one, or off its
// whole pool where kubelet configuration is the cause. When it lapses, one pod
// goes as a probe. So does the first to need what no kubelet there is known to have.
//
// Bound: RejectionBackoff, doubling up to MaxRejectionBackoff while probes
// fail. A change to the node ends it early. Waiting for a first probe is a hold.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// mostLessons bounds one node or pool. The one that ends first makes way, and a proof last.
	mostLessons = 64
	// staleBackoff starts the backoff for a cause that normally passes by itself.
	staleBackoff = time.Second
)

type lesson struct {
	backoff
	// rejection is nil until a pod has failed.
	rejection *admission.Rejection
	crowding  bool
	// provenOn is a node that admitted such a pod, at last.
	provenOn *state.Node
}

func (l *lesson) worthKeepingUntil() time.Time {
	if l.provenOn != nil {
		return l.last.AddDate(100, 0, 0)
	}
	return l.until
}

type lessons map[admission.Trait]*lesson

func (ls lessons) open(trait admission.Trait) *lesson {
	if ls[trait] == nil {
		if len(ls) == mostLessons {
			delete(ls, slices.MinFunc(ls.traits(), func(a, b admission.Trait) int { return ls[a].worthKeepingUntil().Compare(ls[b].worthKeepingUntil()) }))
		}
		ls[trait] = &lesson{}
	}
	return ls[trait]
}

func (ls lessons) traits() []admission.Trait {
	if len(ls) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(ls), func(a, b admission.Trait) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// shared opens a lesson of the node's pool, which the caller may then change.
func (m *Memory) shared(n *node, trait admission.Trait) *lesson {
	if m.pools[n.Pool] == nil {
		m.pools[n.Pool] = lessons{}
	}
	m.touchPool(n.Pool)
	return m.pools[n.Pool].open(trait)
}

func (m *Memory) touchPool(pool state.Pool) (members int) {
	for member := range m.Members(pool) {
		m.Touch(member)
		members++
	}
	return members
}

func (n *node) isPooled() bool { return n.Pool != state.Pool{} }

// changePool takes the node's proofs with it.
func (m *Memory) changePool(n *node, old state.Pool) {
	if len(m.pools[old]) > 0 && m.touchPool(old) == 0 {
		delete(m.pools, old)
	}
	for _, trait := range n.lessons.traits() {
		if n.lessons[trait].provenOn != nil {
			m.shareProof(n, trait)
		}
	}
}

func (m *Memory) shareProof(n *node, trait admission.Trait) {
	if known := m.pools[n.Pool][trait]; n.isPooled() && (known == nil || known.provenOn == nil || known.provenOn.Pool != n.Pool) {
		*m.shared(n, trait) = *n.lessons[trait]
	}
}

func (m *Memory) learn(n *node, f Failure) {
	base, most := m.Args.RejectionBackoff.Duration, m.Args.MaxRejectionBackoff.Duration
	old := n.lessons[f.Trait]
	if base == 0 || old != nil && old.provenOn != nil && f.At.Before(old.last) {
		return
	}
	if f.Shows == admission.Staleness {
		base = min(base, staleBackoff)
	}
	teach := func(lesson *lesson) {
		if lesson.provenOn != nil {
			lesson.backoff, lesson.provenOn = backoff{}, nil
		}
		lesson.rejection, lesson.crowding = f.Rejection, f.Shows == admission.Crowding
		lesson.fail(f, base, most)
	}
	// Failing again and again on one node must not keep the others from their probe.
	news := f.Past || old == nil || old.rejection == nil || !f.At.Before(old.until) || old.probe == f.UID
	if n.isPooled() && n.Kubelet.IsUnknown(f.Trait) {
		shared := m.shared(n, f.Trait)
		if prover := shared.provenOn; (prover == nil || prover == n.Node || prover.Pool != n.Pool) && (news || shared.probe == f.UID) {
			teach(shared)
		}
		if shared.provenOn == nil && len(slices.Collect(m.Members(n.Pool))) > 1 {
			base *= 2 // so that the pool's next probe goes to another node
		}
	}
	teach(n.lessons.open(f.Trait))
}

// eachLesson yields the failures and probes that bear on the node, and whether
// each is in force. What the node has proven itself overrules its pool.
func (m *Memory) eachLesson(n *node, now time.Time, yield func(trait admission.Trait, lesson *lesson, shared, inForce bool)) {
	for scope, ls := range [...]lessons{n.lessons, m.pools[n.Pool]} {
		for _, trait := range ls.traits() {
			lesson, own, shared := ls[trait], n.lessons[trait], scope > 0
			if lesson.provenOn != nil || own != nil && own.provenOn != nil || shared && !n.Kubelet.IsUnknown(trait) {
				continue
			}
			// A node that has joined or changed since may be the pool's cure.
			untried := shared && lesson.probe == "" && n.curedAt.After(lesson.last)
			yield(trait, lesson, shared, now.Before(lesson.until) && !untried)
		}
	}
}

func (m *Memory) bans(n *node, now time.Time) (bans []claims.Claim) {
	m.eachLesson(n, now, func(trait admission.Trait, lesson *lesson, _, inForce bool) {
		if !inForce {
			return
		}
		cause, rejection, probe := claims.Learned, lesson.rejection, lesson.probe
		if rejection == nil {
			cause, rejection = claims.Probing, trait.Rejection()
		}
		bans = append(bans, claims.Claim{
			Holder: "a pod that will find out", Until: lesson.until, Rejects: func(*claims.Applicant) *admission.Rejection { return rejection },
			// A node that turned every pod away, as while shutting down, may need its system pods to come back.
			Why: func(a *claims.Applicant) claims.Cause {
				return claims.If(a.UID != probe && a.Needs.Has(trait) && (!a.Exempt || trait.Kind != admission.TraitAny), cause)
			},
		})
	})
	return bans
}

// reset follows a change to the node. A new kubelet has proven nothing.
func (n *node) reset(newKubelet bool, at time.Time) {
	n.curedAt = at
	for trait, lesson := range n.lessons {
		if lesson.provenOn == nil {
			lesson.reset(at)
		} else if newKubelet {
			delete(n.lessons, trait)
		}
	}
	for _, debt := range n.unseen {
		debt.reset(at)
	}
}

// EaseCrowding follows a change that may have made room in a NUMA zone or among devices.
func (m *Memory) EaseCrowding(eased *state.Node, at time.Time) {
	if n := m.nodes[eased]; n != nil {
		for _, lesson := range n.lessons {
			if lesson.crowding && lesson.probe == "" {
				lesson.until = state.Earliest(lesson.until, at)
			}
		}
	}
}
