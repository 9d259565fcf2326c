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

// Draw returns the statement for a node as the state has it, less one pod. The node must be present.
func Draw(m *learn.Memory, n *state.Node, without types.UID, now time.Time) *Statement {
	s := emptyStatement(n, n.Object)
	scene := claims.Scene{State: m.State, Node: n, Now: now}
	if n.Bound[without] == nil && !m.AnyGrowing() {
		s.addAllBound(scene)
	} else {
		for uid, p := range n.Bound {
			if uid != without {
				s.addBound(scene, p)
			}
		}
	}
	oldestFirst := func(a, b *state.Pod) int { return cmp.Compare(a.BoundIn, b.BoundIn) }
	for _, p := range slices.SortedFunc(maps.Values(n.Reserved), oldestFirst) {
		if p.UID != without {
			s.addInFlight(&scene, p.Resident)
		}
	}
	s.finish(m, scene)
	return s
}

// DrawView returns the statement for a node with the pods that a scheduler sees
// there. A generation of zero marks a picture that is only being tried out.
func DrawView(m *learn.Memory, node *v1.Node, pods []*v1.Pod, generation int64, now time.Time) *Statement {
	n := m.Nodes[node.Name]
	if n == nil {
		n = &state.Node{}
	}
	s := emptyStatement(n, node)
	s.Generation = generation
	scene := claims.Scene{State: m.State, Node: n, Now: now}

	if n.Object == nil || !state.SameForPlacement(n.Object, node) {
		// The state has another version of the node, so what this one owes is not known yet.
		s.outOfStep = true
		s.Books = m.Kubelets.Books(node)
		s.kubelet = m.Kubelets.Kubelet(node)
		s.Claims = []claims.Claim{claims.HalfOf(&s.Books, now.Add(CatchUpTime))}
	}

	known := s.addSeen(&scene, pods)
	samePods := known >= len(s.residents) && known >= len(n.Bound)+len(n.Reserved)
	if generation > 0 && !samePods {
		s.outOfStep = true
	}

	// Preemption may try evicting a mirror pod. That frees nothing, so the pod is put back.
	for name, mirror := range n.Mirrors {
		if !slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.StaticPod == name }) {
			s.addBound(scene, n.Bound[mirror.UID])
		}
	}
	s.finish(m, scene)
	return s
}

func emptyStatement(n *state.Node, object *v1.Node) *Statement {
	return &Statement{
		Site:      foreign.Site{Node: object, Books: n.Empty},
		kubelet:   n.Kubelet,
		residents: make([]*state.Resident, 0, len(n.Bound)+len(n.Reserved)),
	}
}

// addSeen counts the pods that a scheduler sees on the node. It returns how many of them the state has there too.
func (s *Statement) addSeen(scene *claims.Scene, pods []*v1.Pod) (known int) {
	n := scene.Node
	if s.Generation > 0 && !s.outOfStep && !scene.AnyGrowing() {
		if others, hasAll := n.Roll.SubtractFrom(pods); hasAll {
			s.addAllBound(*scene)
			known = len(n.Roll)
			pods = others
		}
	}
	for _, pod := range pods {
		if bound := n.Bound[pod.UID]; bound != nil {
			s.addBound(*scene, bound)
			known++
		} else if reserved := n.Reserved[pod.UID]; reserved != nil {
			s.addInFlight(scene, reserved.Resident)
			known++
		} else {
			s.addInFlight(scene, state.ResidentOf(pod, admission.NewPod(pod)))
		}
	}
	return known
}

// addAllBound does what addBound would for every bound pod, from the sums that
// the state keeps. It must come before any other pod is added.
func (s *Statement) addAllBound(scene claims.Scene) {
	n := scene.Node
	s.Books = *n.Books
	recentSince := scene.Now.Add(-scene.Args.MaxHold.Duration)
	for i := range n.Roll {
		entry := &n.Roll[i]
		s.residents = append(s.residents, entry.Resident)
		if entry.PlacedAt.After(recentSince) {
			s.noteIfUnnoticed(scene, entry.Resident, entry.PlacedAt)
		}
	}
}

func (s *Statement) addBound(scene claims.Scene, p *state.Pod) {
	r := scene.Grown(p.Resident)
	s.residents = append(s.residents, r)
	s.Books.AddBound(r.Cost)
	s.noteIfUnnoticed(scene, r, p.PlacedAt)
}

// noteIfUnnoticed marks a pod of our own for MaxHold after its binding. A rival
// can land that long after its scheduler chose the node without seeing that pod.
func (s *Statement) noteIfUnnoticed(scene claims.Scene, r *state.Resident, placedAt time.Time) {
	until := placedAt.Add(scene.Args.MaxHold.Duration)
	if scene.Now.Before(until) && scene.Schedulers.Has(r.Scheduler) {
		s.Unnoticed = append(s.Unnoticed, r.Cost)
		s.expireBy(until)
	}
}

func (s *Statement) addInFlight(scene *claims.Scene, r *state.Resident) {
	r = scene.Grown(r)
	scene.InFlight = append(scene.InFlight, r)
	s.residents = append(s.residents, r)
	s.Unnoticed = append(s.Unnoticed, r.Cost)
	s.Books.AddInFlight(r.Cost)
}

// finish adds the claims, the zones and the headroom, once every pod is counted.
func (s *Statement) finish(m *learn.Memory, scene claims.Scene) {
	n := scene.Node
	if n.Object != nil {
		s.source = n
		s.revision = n.Revision.Load()
	}
	if n.Object != nil && !s.kubelet.IsVirtual() {
		s.Claims = slices.Concat(claims.On(scene), m.Claims(scene), s.Claims)
	}
	for i := range s.Claims {
		s.expireBy(s.Claims[i].Until)
	}

	s.WakeUntil = n.OpenedAt.Add(foreign.WakeWindow)
	justOpened := scene.Now.Before(s.WakeUntil)
	if justOpened {
		s.expireBy(s.WakeUntil)
	}

	s.zones = s.zonesOf(scene)
	if s.zones != nil {
		s.expireBy(s.zones.until)
	}
	if s.zones == nil && len(s.Claims) == 0 && s.kubelet.IsHealthy() {
		s.Headroom = headroomOf(&s.Site, n.Empty.SpareGrains(), justOpened)
	}
}

func (s *Statement) expireBy(at time.Time) { s.Expires = state.Earliest(s.Expires, at) }
