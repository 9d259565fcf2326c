package state

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Pod is one version of a pod, and where it is filed.
type Pod struct {
	*Resident
	// Unbound is nil for a pod that is bound or reserved.
	Unbound *v1.Pod
	// object is a bound pod that was given whole, on its way to the Roll.
	object *v1.Pod
	Phase  Phase
	// On is the node that it is bound to, reserved on or meant for, or nil.
	On *Node
	// Since is when it was first seen, and PlacedAt when it got that node or its nomination.
	Since, PlacedAt time.Time
	// BoundIn is the revision of its binding or reservation.
	BoundIn uint64
	// lapses is when to give up on a reservation. It is zero if the scheduler will say.
	lapses time.Time
}

// PodOf reads a pod. A queued pod of our own is not costed, since nothing counts it.
func PodOf(pod *v1.Pod, ours bool) *Pod {
	if pod.Spec.NodeName != "" {
		return &Pod{Resident: ResidentOf(pod, admission.NewPod(pod)), object: pod}
	}
	p := &Pod{Resident: ResidentOf(pod, nil), Unbound: pod, Phase: PhaseOf(pod)}
	if !ours || p.DaemonSet != "" || pod.Status.NominatedNodeName != "" {
		p.Cost = admission.NewPod(pod)
	}
	return p
}

// IsBound is false for nil.
func (p *Pod) IsBound() bool { return p != nil && p.Unbound == nil }

// SetPod records a new or changed pod that is not terminal, and returns its last version or nil.
func (s *State) SetPod(p *Pod, at time.Time) (old *Pod) {
	old, p.Since, p.PlacedAt = s.Pods[p.UID], at, at
	s.Revision++
	s.Pods[p.UID], p.BoundIn = p, s.Revision
	if name := p.nodeName(); name != "" {
		p.On = s.node(name)
	}
	if old.IsBound() && p.IsBound() && p.Preempted && !old.Preempted {
		p.On.PreemptedAt = at
	}
	if old != nil {
		if p.Since = old.Since; old.On == p.On && old.IsBound() == p.IsBound() && old.nomination() == p.nomination() {
			p.PlacedAt, p.BoundIn = old.PlacedAt, old.BoundIn
		}
		if p.onlyProgresses(old) {
			p.On.Bound[p.UID], p.On.Roll = p, p.On.Roll.replacing(old, p)
			return old
		}
		s.file(old, -1, at)
	}
	s.file(p, +1, at)
	if p.IsBound() {
		s.Release(p.UID)
		shrank := old.IsBound() && p.Cost.CostsLessThan(old.Cost)
		if shrank {
			p.On.OpenedAt = at
		}
		if n := p.On; !old.IsBound() && n.Books != nil && p.StaticPod == "" {
			n.Books = new(*n.Books)
			n.Books.AddBound(p.Cost)
		} else if shrank || !old.IsBound() || old.On != n || old.Cost.CostsLessThan(p.Cost) {
			s.recount(p, at)
		}
	}
	if old != nil && old.On != nil && old.On != p.On {
		if old.IsBound() {
			s.recount(old, at)
		}
		s.Touch(old.On)
	}
	if p.On != nil {
		s.Touch(p.On)
	}
	return old
}

// onlyProgresses is true of most updates: those of a workload's pod that is admitted, starts or gets ready.
// No statement reads any of that, so the node is not touched. learn touches it if a lesson may end.
func (p *Pod) onlyProgresses(old *Pod) bool {
	return old.IsBound() && p.IsBound() && old.On == p.On && p.On.Topology == nil && p.StaticPod == "" && p.DaemonSet == "" &&
		old.generation == p.generation && old.LeavesBy == p.LeavesBy && old.Controller == p.Controller &&
		!p.Cost.CostsLessThan(old.Cost) && !old.Cost.CostsLessThan(p.Cost)
}

// ForgetPod records that a pod was deleted or became terminal, and returns its last version or nil.
func (s *State) ForgetPod(uid types.UID, at time.Time) *Pod {
	p := s.Pods[uid]
	if p == nil {
		return nil
	}
	s.Revision++
	delete(s.Pods, uid)
	if p.IsBound() {
		p.On.noteFreed(p)
	}
	s.file(p, -1, at)
	if n := p.On; p.IsBound() {
		if p.LeavesBy != 0 {
			n.VacatedAt = at
		}
		if n.OpenedAt = at; p.StaticPod != "" && n.Object != nil {
			maps.DeleteFunc(n.LostMirrors, func(_ string, lost LostMirror) bool { return at.Sub(lost.At) > s.Args.StaticPodDebtTimeout.Duration })
			n.LostMirrors[p.StaticPod] = LostMirror{p.Cost, at}
		}
		s.recount(p, at)
	}
	if p.On != nil {
		s.Touch(p.On)
	}
	return p
}

// recount follows a change in what a bound pod takes.
func (s *State) recount(p *Pod, at time.Time) {
	if p.On.recount(); p.StaticPod != "" {
		s.touchNewMembers(p.On.Pool, at)
	}
}

func (p *Pod) nodeName() string {
	if p.IsBound() {
		return p.Node
	}
	if p.DaemonSet != "" {
		if target, err := daemonutil.GetTargetNodeName(p.Unbound); err == nil {
			return target
		}
	}
	return p.nomination()
}

func (p *Pod) nomination() string {
	if p.IsBound() {
		return ""
	}
	return p.Unbound.Status.NominatedNodeName
}

// IsNominated reports whether the pod's scheduler has named a node for it.
func (p *Pod) IsNominated() bool { return p.nomination() != "" }

// file adds a pod to every index, or with a sign of -1 takes it out.
func (s *State) file(p *Pod, sign int, at time.Time) {
	if !p.IsBound() && !p.IsNominated() && s.Owns(p.Scheduler) {
		s.Waiting[p.Phase] += sign
	}
	if p.IsBound() && p.Cost.HasOverhead() {
		s.WithOverhead += sign
	}
	n := p.On
	if n != nil && p.StaticPod != "" {
		s.countMirrors(n, -1)
		defer s.countMirrors(n, +1)
	}
	switch {
	case n == nil:
		return
	case sign < 0:
		n.Roll = n.Roll.without(p)
		delete(n.Bound, p.UID)
		delete(n.Expected, p.UID)
		if n.Mirrors[p.StaticPod] == p.Resident {
			delete(n.Mirrors, p.StaticPod)
		}
	case !p.IsBound():
		n.Expected[p.UID] = p
	default:
		n.Bound[p.UID], n.Roll = p, n.Roll.with(p)
		if p.StaticPod != "" {
			n.Mirrors[p.StaticPod] = p.Resident
			delete(n.LostMirrors, p.StaticPod)
		}
	}
	if p.DaemonSet != "" {
		s.countDaemonPod(p, sign, at)
	}
}
