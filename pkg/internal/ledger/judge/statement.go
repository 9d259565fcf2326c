package judge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/foreign"
	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// CatchUpTime is ample for the state and a scheduler's cache, which handle the
// same events on different goroutines, to agree again.
const CatchUpTime = 100 * time.Millisecond

// Statement is one node's pods and the claims on its room. It is immutable, so
// judging against it takes no lock.
type Statement struct {
	Generation int64
	Headroom   Headroom
	// Expires is when time alone makes the statement wrong, or zero.
	Expires time.Time

	foreign.Site
	Claims    []claims.Claim
	kubelet   *admission.Kubelet
	zones     *zones
	residents []*state.Resident

	// source is nil for a node that the state lacks. outOfStep says that a scheduler's cache showed something else.
	source    *state.Node
	revision  uint64
	outOfStep bool
}

// Draw returns the statement for a node that is present, less one pod.
func Draw(m *learn.Memory, n *state.Node, without types.UID, now time.Time) *Statement {
	s := &Statement{Site: foreign.Site{Node: n.Object, Books: n.Empty}, kubelet: n.Kubelet, residents: make([]*state.Resident, 0, len(n.Bound)+len(n.Reserved))}
	scene := claims.Scene{State: m.State, Node: n, Now: now}
	if n.Bound[without] == nil && !m.AnyGrowing() {
		s.addRoll(scene)
	} else {
		for uid, p := range n.Bound {
			if uid != without {
				s.addBound(scene, p)
			}
		}
	}
	for _, p := range slices.SortedFunc(maps.Values(n.Reserved), func(a, b *state.Pod) int { return cmp.Compare(a.BoundIn, b.BoundIn) }) {
		if p.UID != without {
			s.addInFlight(&scene, p.Resident)
		}
	}
	return s.finish(m, scene)
}

// DrawView returns the statement for a node with the pods that a scheduler sees
// there. A generation of zero marks a picture that is only being tried out.
func DrawView(m *learn.Memory, node *v1.Node, pods []*v1.Pod, generation int64, now time.Time) *Statement {
	n := m.Nodes[node.Name]
	if n == nil {
		n = &state.Node{}
	}
	s := &Statement{Generation: generation, Site: foreign.Site{Node: node, Books: n.Empty}, kubelet: n.Kubelet, residents: make([]*state.Resident, 0, len(n.Bound)+len(n.Reserved))}
	if s.outOfStep = n.Object == nil || !state.SameForPlacement(n.Object, node); s.outOfStep {
		// What the node owes in its new state is not known yet.
		s.Books, s.kubelet = m.Kubelets.Books(node), m.Kubelets.Kubelet(node)
		s.Claims = []claims.Claim{claims.HalfOf(&s.Books, now.Add(CatchUpTime))}
	}
	scene, known := claims.Scene{State: m.State, Node: n, Now: now}, 0
	if generation > 0 && !s.outOfStep && !m.AnyGrowing() {
		if others, ok := n.Roll.SubtractFrom(pods); ok {
			s.addRoll(scene)
			pods, known = others, len(n.Roll)
		}
	}
	for _, pod := range pods {
		if p := n.Bound[pod.UID]; p != nil {
			s.addBound(scene, p)
			known++
		} else if p := n.Reserved[pod.UID]; p != nil {
			s.addInFlight(&scene, p.Resident)
			known++
		} else {
			s.addInFlight(&scene, state.ResidentOf(pod, admission.NewPod(pod)))
		}
	}
	s.outOfStep = s.outOfStep || generation > 0 && (known < len(s.residents) || known < len(n.Bound)+len(n.Reserved))
	// Preemption may try evicting a mirror pod, which frees nothing on the node.
	for name, mirror := range n.Mirrors {
		if !slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.StaticPod == name }) {
			s.addBound(scene, n.Bound[mirror.UID])
		}
	}
	return s.finish(m, scene)
}

// addRoll is addBound for every bound pod. It must come first.
func (s *Statement) addRoll(scene claims.Scene) {
	n, since := scene.Node, scene.Now.Add(-scene.Args.MaxHold.Duration)
	s.Books = *n.Books
	for i := range n.Roll {
		entry := &n.Roll[i]
		s.residents = append(s.residents, entry.Resident)
		if entry.PlacedAt.After(since) {
			s.noteRecent(scene, entry.Resident, entry.PlacedAt)
		}
	}
}

func (s *Statement) addBound(scene claims.Scene, p *state.Pod) {
	r := scene.Grown(p.Resident)
	s.residents = append(s.residents, r)
	s.Books.AddBound(r.Cost)
	s.noteRecent(scene, r, p.PlacedAt)
}

// noteRecent lasts for MaxHold, since another scheduler's bindings can land that long after it chose their nodes.
func (s *Statement) noteRecent(scene claims.Scene, r *state.Resident, placedAt time.Time) {
	if until := placedAt.Add(scene.Args.MaxHold.Duration); scene.Now.Before(until) && scene.Schedulers.Has(r.Scheduler) {
		s.Unnoticed, s.Expires = append(s.Unnoticed, r.Cost), state.Earliest(s.Expires, until)
	}
}

func (s *Statement) addInFlight(scene *claims.Scene, r *state.Resident) {
	r = scene.Grown(r)
	s.residents, scene.InFlight, s.Unnoticed = append(s.residents, r), append(scene.InFlight, r), append(s.Unnoticed, r.Cost)
	s.Books.AddInFlight(r.Cost)
}

func (s *Statement) finish(m *learn.Memory, scene claims.Scene) *Statement {
	n := scene.Node
	if n.Object != nil {
		s.source, s.revision = n, n.Revision.Load()
	}
	if n.Object != nil && !s.kubelet.IsVirtual() {
		s.Claims = slices.Concat(claims.On(scene), m.Claims(scene), s.Claims)
	}
	for i := range s.Claims {
		s.Expires = state.Earliest(s.Expires, s.Claims[i].Until)
	}
	s.WakeUntil = n.OpenedAt.Add(foreign.WakeWindow)
	justOpened := scene.Now.Before(s.WakeUntil)
	if justOpened {
		s.Expires = state.Earliest(s.Expires, s.WakeUntil)
	}
	if s.zones = s.zonesOf(scene); s.zones == nil && len(s.Claims) == 0 && s.kubelet.IsHealthy() {
		s.Headroom = headroomOf(&s.Site, n.Empty.SpareGrains(), justOpened)
	}
	return s
}

// IsInStep reports whether the statement shows just what the state did.
func (s *Statement) IsInStep() bool { return !s.outOfStep }
