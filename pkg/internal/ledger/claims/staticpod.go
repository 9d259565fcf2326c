package claims

// A kubelet counts its static pods from the start, but the API shows each only
// when its mirror pod is created. Until then the node owes room to the static
// pods that are declared for it, that its siblings run, or whose mirror it lost.
//
// Bound: StaticPodDebtTimeout from when the node first became schedulable or
// the mirror pod vanished.

import (
	"maps"
	"slices"
	"time"

	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// mostWitnesses is how many siblings are asked.
const mostWitnesses = 32

// StaticPods returns the claims of static pods.
func StaticPods(s Scene) (claims []Claim) {
	n, timeout := s.Node, s.Args.StaticPodDebtTimeout.Duration
	owe := func(name string, cost *admission.Pod, since time.Time) {
		if n.Mirrors[name] == nil && !slices.ContainsFunc(s.InFlight, func(r *state.Resident) bool { return r.StaticPod == name }) {
			claims = append(claims, Claim{Holder: "static pod " + name, Room: cost, Why: owedToStaticPod(s), Until: since.Add(timeout)})
		}
	}
	for name, lost := range n.LostMirrors {
		owe(name, lost.Cost, lost.At)
	}
	if s.Now.Before(n.Joined.Add(timeout)) {
		for name, cost := range s.predictedStaticPods() {
			if _, lost := n.LostMirrors[name]; !lost {
				owe(name, cost, n.Joined)
			}
		}
	}
	return claims
}

// owedToStaticPod also charges a DaemonSet pod that is not critical, once the node has
// workloads. It has started by then, and one of higher priority may have that pod's room.
func owedToStaticPod(s Scene) func(*Applicant) Cause {
	isWorkload := func(r *state.Resident) bool { return r.DaemonSet == "" && r.StaticPod == "" }
	started := slices.ContainsFunc(s.InFlight, isWorkload)
	for _, p := range s.Node.Bound {
		started = started || isWorkload(p.Resident)
	}
	return func(a *Applicant) Cause { return If(!a.Exempt || started && !kubetypes.IsCriticalPod(a.Pod), Owed) }
}

// predictedStaticPods asks old and new siblings apart. An old one without a
// mirror pod runs no such static pod, but a new one may only be late.
func (s Scene) predictedStaticPods() map[string]*admission.Pod {
	// Most pools run none, and asking every sibling costs a twentieth of a scheduler's time while a large pool is new.
	if !s.MayRunStaticPods(s.Node.Pool) {
		return s.Kubelets.StaticPods(s.Node.Object)
	}
	var old, recent []*state.Node
	oldSince := s.Node.Joined.Add(-s.Args.StaticPodDebtTimeout.Duration)
	for sibling := range s.Members(s.Node.Pool) {
		isOld := sibling.EverSchedulable && !sibling.Joined.After(oldSince) && len(sibling.LostMirrors) == 0
		if isOld && len(old) < mostWitnesses {
			old = append(old, sibling)
		} else if !isOld && len(sibling.Mirrors) > 0 && len(recent) < mostWitnesses {
			recent = append(recent, sibling)
		}
	}
	predicted := usualOn(old)
	if len(old) == 0 {
		maps.Copy(predicted, s.Remembered(s.Node.Pool))
	}
	maps.Copy(predicted, usualOn(recent))
	maps.Copy(predicted, s.Kubelets.StaticPods(s.Node.Object))
	return predicted
}

// usualOn returns the static pods that at least half of the nodes run, each at its largest.
func usualOn(nodes []*state.Node) map[string]*admission.Pod {
	usual, seen := map[string]*admission.Pod{}, map[string]int{}
	for _, n := range nodes {
		for name, mirror := range n.Mirrors {
			if seen[name]++; usual[name] == nil || usual[name].CostsLessThan(mirror.Cost) {
				usual[name] = mirror.Cost
			}
		}
	}
	maps.DeleteFunc(usual, func(name string, _ *admission.Pod) bool { return 2*seen[name] < len(nodes) })
	return usual
}
