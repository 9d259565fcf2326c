package claims

// A node owes room to each DaemonSet pod that belongs on it and is not there.
//
// Bound: DaemonSetDebtTimeout from when the pod became due or was created. That
// shrinks to MaxHold once the controller has failed to create it. A pod that was
// found unschedulable is owed for MaxHold after a change that could help it.

import (
	"slices"
	"time"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

func missingDaemonPods(s Scene) (claims []Claim) {
	n := s.Node
	for uid, ds := range s.DaemonSets {
		if ds.Template == nil || n.DaemonPods[uid] > 0 {
			continue
		}
		due := state.Latest(state.Latest(ds.Since, n.SchedulableSince), n.DueSince[uid])
		until := due.Add(s.Args.DaemonSetDebtTimeout.Duration)
		if at := ds.FellShortAt(); !at.IsZero() {
			until = state.Earliest(until, s.briefly(state.Latest(due, at)))
		}
		// The controller creates the pod only when the start-up taints go, which
		// is the very moment that waiting pods are bound.
		if s.Now.Before(until) && ds.Placement.Allows(n.Object, s.Args.StartupTaints) &&
			!slices.ContainsFunc(s.InFlight, func(r *state.Resident) bool { return r.DaemonSet == uid }) {
			claims = append(claims, Claim{
				Holder: "DaemonSet " + ds.Name, Priority: ds.Priority, Room: ds.Cost(), IfItFits: true, Why: owedAt(ds.Priority, n.Name), Until: until,
			})
		}
	}
	return claims
}

func waitingDaemonPods(s Scene) (claims []Claim) {
	n := s.Node
	for _, p := range s.expected() {
		if p.DaemonSet == "" {
			continue
		}
		priority := corev1helpers.PodPriority(p.Unbound)
		claim := Claim{Holder: p.String(), Priority: priority, Room: p.Cost, IfItFits: true, Why: owedAt(priority, n.Name)}
		switch {
		case p.IsNominated():
			claim = s.nomination(p, claim.Why)
		case p.Phase == state.Flying:
			claim.Until = state.Latest(p.Since, n.SchedulableSince).Add(s.Args.DaemonSetDebtTimeout.Duration)
		case p.Phase == state.Blocked:
			claim.Until = s.briefly(n.ChangedAt)
		default:
			claim.Until = s.briefly(n.OpenedAt)
		}
		claims = append(claims, claim)
	}
	return claims
}

func (s Scene) briefly(from time.Time) time.Time {
	return from.Add(min(s.Args.MaxHold.Duration, s.Args.DaemonSetDebtTimeout.Duration))
}

// owedAt makes the debt only a hold for a pod that could preempt the DaemonSet's.
func owedAt(priority int32, nodeName string) func(*Applicant) Cause {
	return func(a *Applicant) Cause {
		if priority >= a.Priority {
			return If(!a.Exempt, Owed)
		}
		return If(a.YieldsTo(priority, nodeName), OwedToLowerPriority)
	}
}
