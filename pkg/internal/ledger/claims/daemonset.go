package claims

// A node owes room to each DaemonSet pod that belongs on it and is not there.
//
// Bound: DaemonSetDebtTimeout from when the pod became due or was created. That
// shrinks to MaxHold once the controller has failed to create it. A pod that was
// found unschedulable is owed for MaxHold after a change that could help it.

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// missingDaemonPods returns the claims of pods that their controller has yet to create.
func missingDaemonPods(s Scene) []Claim {
	var claims []Claim
	n := s.Node
	for uid, ds := range s.DaemonSets {
		if ds.Template == nil || n.DaemonPods[uid] > 0 {
			continue
		}
		until := s.missingPodOwedUntil(uid, ds)
		// The controller creates the pod only when the start-up taints go, which is
		// the very moment that waiting pods are bound. So those taints are ignored.
		if !s.Now.Before(until) || !ds.Placement.Allows(n.Object, s.Args.StartupTaints) {
			continue
		}
		if s.anyInFlight(func(r *state.Resident) bool { return r.DaemonSet == uid }) {
			continue
		}
		claims = append(claims, Claim{
			Holder:   "DaemonSet " + ds.Name,
			Priority: ds.Priority,
			Room:     ds.Cost(),
			IfItFits: true,
			Why:      owedToDaemonPod(ds.Priority, n.Name),
			Until:    until,
		})
	}
	return claims
}

func (s Scene) missingPodOwedUntil(uid types.UID, ds *state.DaemonSet) time.Time {
	due := state.Latest(ds.Since, s.Node.SchedulableSince)
	due = state.Latest(due, s.Node.DueSince[uid])
	until := due.Add(s.Args.DaemonSetDebtTimeout.Duration)

	fellShortAt := ds.FellShortAt()
	if fellShortAt.IsZero() {
		return until
	}
	return state.Earliest(until, s.brieflyAfter(state.Latest(due, fellShortAt)))
}

// waitingDaemonPods returns the claims of pods that exist, and are not bound yet.
func waitingDaemonPods(s Scene) []Claim {
	var claims []Claim
	for _, p := range s.expected() {
		if p.DaemonSet == "" {
			continue
		}
		priority := corev1helpers.PodPriority(p.Unbound)
		why := owedToDaemonPod(priority, s.Node.Name)
		if p.IsNominated() {
			claims = append(claims, s.nomination(p, why))
			continue
		}
		claims = append(claims, Claim{
			Holder:   p.String(),
			Priority: priority,
			Room:     p.Cost,
			IfItFits: true,
			Why:      why,
			Until:    s.waitingPodOwedUntil(p),
		})
	}
	return claims
}

func (s Scene) waitingPodOwedUntil(p *state.Pod) time.Time {
	switch p.Phase {
	case state.Unrefused:
		return state.Latest(p.Since, s.Node.SchedulableSince).Add(s.Args.DaemonSetDebtTimeout.Duration)
	case state.Blocked:
		// Freed room does not help it, but a change to the node may.
		return s.brieflyAfter(s.Node.ChangedAt)
	default:
		return s.brieflyAfter(s.Node.OpenedAt)
	}
}

// brieflyAfter returns the end of a debt to a pod that is unlikely to come.
func (s Scene) brieflyAfter(from time.Time) time.Time {
	return from.Add(min(s.Args.MaxHold.Duration, s.Args.DaemonSetDebtTimeout.Duration))
}

// owedToDaemonPod is a debt for most pods. For one that could preempt the DaemonSet's pod, it is only a hold.
func owedToDaemonPod(priority int32, nodeName string) func(*Applicant) Cause {
	return func(a *Applicant) Cause {
		if priority >= a.Priority {
			return If(!a.Exempt, Owed)
		}
		return If(a.YieldsTo(priority, nodeName), OwedToLowerPriority)
	}
}
