package state

// A reservation is a pod between its placement and its binding. A growth is a
// resize that has been allowed, and that the watch has not shown.
//
// Bound: each ends when the watch shows the outcome, when the scheduler says
// that the binding failed, or at the deadline that it was given.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

type growth struct {
	generation int64
	cost       *admission.Pod
	lapses     time.Time
}

// Reserve keeps room for a pod that has no reservation, unless it is on the node already.
func (s *State) Reserve(r *Resident, nodeName string, lapses time.Time) {
	n := s.node(nodeName)
	if n.Bound[r.UID] == nil {
		p := &Pod{Resident: r, On: n, BoundIn: s.Revision, lapses: lapses}
		n.Reserved[r.UID] = p
		s.Reservations[r.UID] = p
	}
	s.Touch(n)
}

// Release ends a reservation, and returns its node or nil.
func (s *State) Release(uid types.UID) *Node {
	p := s.Reservations[uid]
	if p == nil {
		return nil
	}
	delete(s.Reservations, uid)
	delete(p.On.Reserved, uid)
	s.Touch(p.On)
	return p.On
}

// Grow counts a bound pod at its new size until the watch shows that.
func (s *State) Grow(resized *v1.Pod, lapses time.Time) {
	cost := admission.NewPod(resized)
	if earlier, ok := s.growths[resized.UID]; ok && earlier.generation < resized.Generation {
		cost = cost.AtLeast(earlier.cost)
	}
	s.growths[resized.UID] = growth{generation: resized.Generation, cost: cost, lapses: lapses}
	if n := s.Nodes[resized.Spec.NodeName]; n != nil {
		s.Touch(n)
	}
}

// AnyGrowing reports whether some resize has been allowed and has not lapsed.
func (s *State) AnyGrowing() bool { return len(s.growths) > 0 }

// Grown returns the pod at the size that it may have by now.
func (s *State) Grown(r *Resident) *Resident {
	g, growing := s.growths[r.UID]
	if !growing || r.generation >= g.generation {
		return r
	}
	larger := *r
	larger.Cost = r.Cost.AtLeast(g.cost)
	return &larger
}

// Lapse ends the growths that are past their deadline. It returns the
// reservations that are, and whether anything else is left to lapse later.
func (s *State) Lapse(now time.Time) (overdue []types.UID, more bool) {
	for uid, p := range s.Reservations {
		if !p.lapses.IsZero() && !now.Before(p.lapses) {
			overdue = append(overdue, uid)
		}
	}
	for uid, g := range s.growths {
		if !now.Before(g.lapses) {
			delete(s.growths, uid)
			if p := s.Pods[uid]; p.IsBound() {
				s.Touch(p.On)
			}
		}
	}
	return overdue, len(s.Reservations)+len(s.growths) > len(overdue)
}
