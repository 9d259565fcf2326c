package ledger

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// catchUpTime is ample for the ledger and a caller's cache, which handle the
// same events on different goroutines, to agree again.
const catchUpTime = 100 * time.Millisecond

// View is a caller's own picture of a node, such as a scheduler's NodeInfo.
type View struct {
	Node *v1.Node
	Pods iter.Seq[*v1.Pod]
	// Generation changes whenever the picture does, and no two nodes share one.
	// Zero marks a hypothetical picture, which is not worth remembering.
	Generation int64
}

// Statement is one node's pods and the claims on its room. It is immutable, so
// judging against it takes no lock.
type Statement struct {
	generation int64
	claims     []claim
	kubelet    admission.Node

	runs       *admission.Kubelet
	bans       []ban
	staleViews []oldVersion
	zones      *zones
	// expires is when time alone makes the statement wrong, or zero.
	expires time.Time

	node            *v1.Node
	residents       []*Resident
	early           podSet
	parkedWakeUntil time.Time
	// inStep says that the view showed just what the ledger knew, and sameNode that its Node did.
	inStep, sameNode bool
}

// claimKind is ordered: of two claims that do not both fit, the lesser kind gets the room.
type claimKind int

const (
	staticPodClaim claimKind = iota
	unseenClaim
	daemonSetClaim
	marginClaim
	departureClaim
	nominationClaim
	// preemptorClaim is a nomination as an arbiter sees it. It holds off only lower
	// priorities, or another scheduler would refill the room as fast as it is freed.
	preemptorClaim
	settlingClaim
)

// claim is room on one node for a pod that is not on it.
type claim struct {
	kind   claimKind
	holder string
	pod    *admission.Pod
	uid    types.UID // if the pod exists
	// controller is set for a departed pod whose verdict is not known yet.
	controller types.UID
	priority   int32
	until      time.Time // zero if it does not lapse
}

func (c *claim) lapsed(now time.Time) bool { return !c.until.IsZero() && !now.Before(c.until) }

// podSet is the few pods that a view shows on a node before the ledger has
// seen them bound. What they were owed must not be counted again.
type podSet []*Resident

func (s podSet) has(match func(*Resident) bool) bool { return slices.ContainsFunc(s, match) }

// Draw returns the statement for a node as the caller sees it.
func (l *Ledger) Draw(view View, now time.Time) *Statement {
	l.mu.RLock()
	defer l.mu.RUnlock()
	s := l.draw(view, now)
	if a := l.accounts[view.Node.Name]; a != nil && view.Generation > 0 {
		s.generation = view.Generation
		l.remember(a, s)
		l.noteSpare(s, now)
	}
	return s
}

// drawOwn returns the statement for a node as the ledger sees it, less one pod.
// It returns nil for an unknown node.
func (l *Ledger) drawOwn(nodeName string, without types.UID, now time.Time) *Statement {
	a := l.accounts[nodeName]
	if a == nil || a.node == nil {
		return nil
	}
	if s := a.statement.Load(); s != nil && s.inStep && !s.expired(now) && a.bound[without] == nil && a.reserved[without] == nil {
		return s
	}
	s := &Statement{node: a.node, kubelet: a.empty, runs: a.runs, sameNode: true, residents: make([]*Resident, 0, len(a.bound)+len(a.reserved))}
	for uid, entry := range a.bound {
		if uid != without {
			s.addBound(l.grown(entry.Resident))
		}
	}
	for uid, entry := range a.reserved {
		if uid != without {
			s.addInFlight(l.grown(entry.Resident))
		}
	}
	s.finish(l.claimsOn(a, s.early, now), a, now)
	return s
}

func (l *Ledger) draw(view View, now time.Time) *Statement {
	a := l.accounts[view.Node.Name]
	if a == nil {
		a = &account{}
	}
	sameNode := a.node != nil && sameForPlacement(a.node, view.Node)
	s := &Statement{node: view.Node, kubelet: a.empty, runs: a.runs, sameNode: sameNode}
	if !sameNode {
		s.kubelet, s.runs = l.kubelets.Books(view.Node), l.kubelets.Kubelet(view.Node)
	}
	s.inStep = s.addResidents(view, a) && sameNode
	claims := l.claimsOn(a, s.early, now)
	if !sameNode {
		// What the node owes in its new state is not known yet.
		claims = slices.DeleteFunc(claims, func(c claim) bool { return c.kind == settlingClaim })
		claims = append(claims, halfOf(&s.kubelet, now.Add(catchUpTime)))
	}
	s.finish(claims, a, now)
	return s
}

func (s *Statement) expired(now time.Time) bool { return !s.expires.IsZero() && !now.Before(s.expires) }

func (s *Statement) finish(claims []claim, a *account, now time.Time) {
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(b.priority, a.priority), cmp.Compare(a.holder, b.holder))
	})
	s.claims, s.parkedWakeUntil = claims, a.openedAt.Add(wakeWindow)
	s.bans, s.staleViews, s.zones = a.bans(now), a.staleViews(now), a.zonesOf(s, now)
	for _, c := range claims {
		if c.kind == staticPodClaim && len(a.unseen) > 0 {
			s.expires = earliest(s.expires, c.until) // an unseen debt then grows
		}
	}
}

// claimsOn returns the claims on a node that have not lapsed.
func (l *Ledger) claimsOn(a *account, early podSet, now time.Time) []claim {
	claims := l.expectedClaims(nil, a, early)
	if a.node != nil {
		claims = l.staticPodClaims(claims, a, early)
		claims = l.daemonSetClaims(claims, a, early)
		claims = a.departureClaims(a.unseenClaims(claims, now), now)
		if a.margin != nil {
			claims = append(claims, claim{kind: marginClaim, holder: "the declared margin", pod: a.margin})
		}
		if until := l.settledAt(a); now.Before(until) {
			claims = append(claims, halfOf(&a.empty, until))
		}
	}
	return slices.DeleteFunc(claims, func(c claim) bool { return c.lapsed(now) })
}

// addResidents counts the view's pods, and reports whether they are just the ledger's.
func (s *Statement) addResidents(view View, a *account) (inStep bool) {
	s.residents = make([]*Resident, 0, len(a.bound)+len(a.reserved))
	known := 0
	for pod := range view.Pods {
		if resident := a.versions[pod]; resident != nil {
			s.addBound(resident)
			known++
		} else if reserved := a.reserved[pod.UID]; reserved != nil && reserved.pod == pod {
			s.addInFlight(reserved.Resident)
			known++
		} else if a.bound[pod.UID] != nil {
			s.addBound(ResidentOf(pod))
		} else {
			s.addInFlight(ResidentOf(pod))
		}
	}
	// Preemption may try evicting a mirror pod, which frees nothing on the node.
	for _, mirror := range a.mirrors {
		if !podSet(s.residents).has(func(r *Resident) bool { return r.staticPod == mirror.staticPod }) {
			s.addBound(mirror.Resident)
		}
	}
	return known == len(s.residents) && known == len(a.bound)+len(a.reserved)
}

func (s *Statement) addBound(r *Resident) {
	s.residents = append(s.residents, r)
	s.kubelet.AddBound(r.cost)
}

func (s *Statement) addInFlight(r *Resident) {
	s.residents, s.early = append(s.residents, r), append(s.early, r)
	s.kubelet.AddInFlight(r.cost)
}
