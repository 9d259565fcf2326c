package ledger

// A pod that leaves the watch of live pods unasked has failed, and only the
// watch of Failed pods says why. Until then its room is held, and its
// replacement kept off the node. If its kubelet preempted it, the room
// has gone to a critical pod, perhaps a static one that no mirror pod shows yet.
//
// Bound: verdictLag, or MaxHold after a preemption; and MaxHold for each pod.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

const (
	// verdictLag is how far the watch of Failed pods may trail that of live ones.
	verdictLag = time.Second
	// verdictTimeout is the longest from a binding to its verdict. A kubelet that
	// has just started takes 10 s.
	verdictTimeout = 15 * time.Second
	mostDepartures = 256
)

// departure is a pod that has just left a node, or shrunk there.
type departure struct {
	*Resident
	// boundIn and leftIn are revisions, which order events as the watch did.
	boundIn, leftIn uint64
	at, heldUntil   time.Time
	// rejected says that the kubelet never counted it.
	rejected, preempted bool
}

// LosePod is ForgetPod for a pod that may have failed.
func (l *Ledger) LosePod(uid types.UID, at time.Time) { l.forget(uid, true, at) }

// noteDeparture remembers the pod for as long as a rejection could count it.
func (l *Ledger) noteDeparture(a *account, entry *podEntry, mayHaveFailed bool, at time.Time) {
	a.departures = slices.DeleteFunc(a.departures, func(d *departure) bool { return at.Sub(d.at) > verdictTimeout })
	d := &departure{Resident: entry.Resident, boundIn: entry.boundIn, leftIn: l.advance(at), at: at}
	// A pod that can finish by itself most likely has, and its room is free.
	if mayHaveFailed && entry.staticPod == "" && (!entry.admitted || entry.restarts) {
		d.heldUntil = at.Add(verdictLag)
	}
	if !d.heldUntil.IsZero() || !entry.admitted || len(a.departures)+len(a.earlyFailures) > 0 || a.awaitsVerdict() {
		a.departures = append(a.departures[max(len(a.departures)+1-mostDepartures, 0):], d)
	}
}

func (a *account) awaitsVerdict() bool {
	for _, entry := range a.bound {
		if !entry.admitted && entry.staticPod == "" {
			return true
		}
	}
	return false
}

func (a *account) departureOf(uid types.UID) *departure {
	for _, d := range slices.Backward(a.departures) {
		if d.uid == uid && a.bound[uid] == nil {
			return d
		}
	}
	return nil
}

// endPreemptionHolds is for a new mirror pod, which shows who took the room.
func (a *account) endPreemptionHolds() {
	for _, d := range a.departures {
		if d.preempted {
			d.heldUntil = time.Time{}
		}
	}
}

func (a *account) departureClaims(claims []claim, now time.Time) []claim {
	for _, d := range a.departures {
		if now.Before(d.heldUntil) {
			c := claim{kind: departureClaim, holder: "whatever displaced " + d.holder(), pod: d.cost, until: d.heldUntil}
			if !d.preempted {
				c.controller = d.controller
			}
			claims = append(claims, c)
		}
	}
	return claims
}

func (s *Statement) holdReplacement(c *Candidate) *Refusal {
	for i := range s.claims {
		if claim := &s.claims[i]; claim.controller != "" && claim.controller == controllerOf(c.pod) && !claim.lapsed(c.now) {
			rejection := admission.ParseRejection("Unknown", "whatever it said of a pod of the same controller, which has just failed")
			return &Refusal{Node: s.node.Name, Cause: Displaced, Rejection: rejection, statement: s, retryAt: earliest(claim.until, c.holdsEnd)}
		}
	}
	return nil
}
