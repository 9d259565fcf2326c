package claims

// A scheduler honours only its own nominations. So the room that another has
// preempted for is kept from every pod of lower priority, DaemonSet pods too.
// Otherwise the victim's replacement would take it, to be preempted again.
//
// Bound: nominationTimeout, or RetryTime after the victims have gone or should have,
// but never beyond LongestPreemption.

import (
	"time"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// RetryTime outlasts a scheduler's longest backoff of 10 s.
	RetryTime = 15 * time.Second
	// LongestPreemption is the most that room is kept while victims leave.
	LongestPreemption = 10 * time.Minute
	// nominationTimeout covers the default grace period.
	nominationTimeout = 30*time.Second + RetryTime
)

func nominations(s Scene) (claims []Claim) {
	for _, p := range s.expected() {
		if p.DaemonSet != "" || s.Schedulers.Has(p.Scheduler) {
			continue
		}
		// An arbiter sees the binding itself, and so needs no hold.
		priority, arbiter, nodeName := corev1helpers.PodPriority(p.Unbound), s.OwnsAll, s.Node.Name
		claims = append(claims, s.nomination(p, func(a *Applicant) Cause { return If(!arbiter && a.YieldsTo(priority, nodeName), OtherScheduler) }))
	}
	return claims
}

// nomination leaves it to amongEquals how the claim bears on pods that this one could not preempt.
func (s Scene) nomination(p *state.Pod, amongEquals func(*Applicant) Cause) Claim {
	priority, until := corev1helpers.PodPriority(p.Unbound), state.Latest(p.PlacedAt.Add(nominationTimeout), s.Node.VacatedAt.Add(RetryTime))
	for _, neighbour := range s.Node.Bound {
		until = state.Latest(until, time.Unix(neighbour.LeavesBy, 0).Add(RetryTime))
	}
	return Claim{
		Holder: p.String(), Priority: priority, Room: p.Cost, IfItFits: true, Until: state.Earliest(until, p.PlacedAt.Add(LongestPreemption)),
		Why: func(a *Applicant) Cause {
			switch {
			case a.UID == p.UID:
				return None
			case a.Priority < priority:
				return Preemptor
			default:
				return amongEquals(a)
			}
		},
	}
}
