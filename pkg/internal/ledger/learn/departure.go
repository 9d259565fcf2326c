package learn

// A pod that leaves the watch of live pods unasked has failed, and only the
// watch of Failed pods says why. Until then its room is held, and its
// replacement kept off the node. If its kubelet preempted it, the room
// has gone to a critical pod, perhaps a static one that no mirror pod shows yet.
// And any pod of another scheduler may have a successor that wants its room. But
// the successor of a scheduler's victim must not get it before the preemptor's nomination shows.
//
// Bound: verdictLag, or MaxHold after a preemption; successorLag; nominationLag.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// verdictLag is how far the watch of Failed pods may trail that of live ones.
	verdictLag = time.Second
	// successorLag is how long a controller may take to replace a pod that has gone.
	successorLag = 250 * time.Millisecond
	// nominationLag is how long after an eviction its preemptor may have no nominated node.
	nominationLag  = time.Second
	mostDepartures = 256
)

// departure is a pod that has just left a node, or shrunk there.
type departure struct {
	*state.Pod
	// leftIn is a revision.
	leftIn        uint64
	at, heldUntil time.Time
	// keptFromSuccessorUntil is set for a scheduler's victim. It is already past unless the victim left at once.
	keptFromSuccessorUntil time.Time
	// rejected says that the kubelet never counted it.
	rejected, preempted bool
}

// noteDeparture remembers the pod for as long as a rejection could count it.
func (m *Memory) noteDeparture(n *node, p *state.Pod, mayHaveFailed bool, at time.Time) {
	n.departures = slices.DeleteFunc(n.departures, func(d *departure) bool { return at.Sub(d.at) > verdictTimeout })
	d := &departure{Pod: p, leftIn: m.Revision, at: at}
	// A pod that can finish by itself most likely has, and its room is free. So is that of a scheduler's victim.
	if mayHaveFailed && !p.Preempted && p.StaticPod == "" && (!p.Admitted || p.Restarts) {
		d.heldUntil = at.Add(verdictLag)
	}
	if p.Preempted && p.Controller != "" {
		d.keptFromSuccessorUntil = n.PreemptedAt.Add(nominationLag)
	}
	n.departures = state.AppendBounded(n.departures, d, mostDepartures)
}

func (n *node) departureOf(uid types.UID) *departure {
	for _, d := range slices.Backward(n.departures) {
		if d.UID == uid && n.Bound[uid] == nil {
			return d
		}
	}
	return nil
}

// mayFollow reports whether a kubelet that gets both pods in one batch may take
// the other first. It sorts them by their creation, in whole seconds.
func (d *departure) mayFollow(other *state.Pod) bool { return other.Created <= d.Created }

// endPreemptionHolds is for a new mirror pod, which shows who took the room.
func (n *node) endPreemptionHolds() {
	for _, d := range n.departures {
		if d.preempted {
			d.heldUntil = time.Time{}
		}
	}
}

func (n *node) departureClaims(s claims.Scene) (held []claims.Claim) {
	for _, d := range n.departures {
		if until := d.at.Add(successorLag); s.Now.Before(until) && d.Controller != "" && d.DaemonSet == "" && d.StaticPod == "" && !s.Owns(d.Scheduler) {
			held = append(held, claims.Claim{
				Holder: "the successor of " + d.String(), Room: d.Cost, IfItFits: true, Until: until,
				Why: func(a *claims.Applicant) claims.Cause {
					return claims.If(!a.NominatedTo(n.Name), claims.OtherScheduler)
				},
			})
		}
		if s.Now.Before(d.keptFromSuccessorUntil) {
			held = append(held, claims.Claim{
				Holder: "the pod that preempted " + d.String(), Room: d.Cost, IfItFits: true, Until: d.keptFromSuccessorUntil,
				Why: func(a *claims.Applicant) claims.Cause {
					return claims.If(a.Controller == d.Controller && !a.Exempt, claims.Preemptor)
				},
			})
		}
		if !s.Now.Before(d.heldUntil) {
			continue
		}
		claim := claims.Claim{Holder: "whatever displaced " + d.String(), Room: d.Cost, Why: claims.UnlessExempt(claims.Displaced), Until: d.heldUntil}
		if held = append(held, claim); d.preempted || d.Controller == "" {
			continue
		}
		claim.Room, claim.Rejects = nil, func(a *claims.Applicant) *admission.Rejection {
			if a.Controller != d.Controller {
				return nil
			}
			return admission.ParseRejection("Unknown", "whatever it said of a pod of the same controller, which has just failed")
		}
		held = append(held, claim)
	}
	return held
}
