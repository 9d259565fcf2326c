// Package judge gives the verdict on one pod for one node.
//
// A Statement is drawn from the state and the time, and Judge is a pure function
// of that and a Candidate. Nothing here changes anything.
package judge

import (
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// byCertainty is the order in which causes are counted in. The first that leaves
// no room gets the blame, so a hold is the answer only if nothing else is.
var byCertainty = [...]claims.Cause{
	claims.Learned, claims.Occupied, claims.Owed, claims.Unseen, claims.Margin, claims.Preemptor, claims.Misaligned,
	claims.OwedToLowerPriority, claims.OtherScheduler, claims.Displaced, claims.Settling, claims.Probing, claims.KubeletLag,
}

// tally is the room that is expected to be taken so far, for whom, and when the first part of it is free again.
type tally struct {
	arrivals []admission.Arrival
	holders  []string
	until    time.Time
}

func (t *tally) add(c *claims.Claim) {
	t.arrivals, t.holders = append(t.arrivals, admission.Arrival{Pod: c.Room, Copies: 1}), append(t.holders, c.Holder)
	t.until = state.Earliest(t.until, c.Until)
}

// Judge returns nil if the candidate may go to the node.
func (s *Statement) Judge(c *Candidate) *Refusal {
	if s.kubelet.IsVirtual() {
		return nil
	}
	if rejection := s.kubelet.Check(c.Needs); rejection != nil {
		return s.refuse(c, claims.Unsupported, rejection, tally{})
	}
	if refusal := s.judge(c, tally{}); refusal != nil || !slices.Contains(c.DeniedOn, s.Node.Name) {
		return refusal
	}
	return s.refuse(c, claims.Denied, &admission.Rejection{Reason: "Denied"}, tally{until: c.Now.Add(CatchUpTime)})
}

// IsTight reports whether a second such pod would be refused.
func (s *Statement) IsTight(c *Candidate) bool {
	var twin tally
	twin.add(&claims.Claim{Room: c.Cost})
	return !c.Exempt && !s.kubelet.IsVirtual() && s.judge(c, twin) != nil
}

func (s *Statement) judge(c *Candidate, t tally) *Refusal {
	for _, cause := range byCertainty {
		if cause.IsHold() && !c.MayHold() {
			break
		}
		counted := len(t.arrivals)
		for i := range s.Claims {
			switch claim := &s.Claims[i]; {
			case !c.Now.Before(claim.Until) || claim.Why(c.Applicant) != cause:
			case claim.Rejects != nil:
				if rejection := claim.Rejects(c.Applicant); rejection != nil {
					return s.refuse(c, cause, rejection, tally{until: claim.Until})
				}
			// A preemptor gets its room victim by victim.
			case !claim.IfItFits || cause == claims.Preemptor || s.Books.RoomFor(claim.Room, t.arrivals) > 0:
				t.add(claim)
			}
		}
		if cause == claims.OtherScheduler {
			for _, rivals := range c.Rivals.On(&s.Site, c.Applicant, c.Now) {
				t.add(&rivals)
			}
		}
		if refusal := s.lookForRoom(c, cause, t, len(t.arrivals) > counted); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (s *Statement) lookForRoom(c *Candidate, cause claims.Cause, t tally, grew bool) *Refusal {
	if cause == claims.Misaligned {
		return s.refuseMisaligned(c)
	}
	if !grew && cause != claims.Occupied {
		return nil
	}
	rejection := s.Books.Admit(c.Cost, t.arrivals)
	if rejection == nil {
		return nil
	}
	if cause == claims.Occupied && s.admitsLast(c, t) {
		return s.refuseForOrder(c, rejection, t)
	}
	return s.refuse(c, cause, rejection, t)
}

// admitsLast reports whether the candidate fits if the pods in flight land first. The tally's pods never land.
func (s *Statement) admitsLast(c *Candidate, t tally) bool {
	return len(t.arrivals) == 0 && s.Books.AdmitsLast(c.Cost)
}

// refuseForOrder holds a pod that fits only if it arrives last. That hold, unlike
// the others, applies to DaemonSet and critical pods too.
func (s *Statement) refuseForOrder(c *Candidate, rejection *admission.Rejection, t tally) *Refusal {
	if c.Impatient {
		return nil
	}
	t.until = state.Earliest(t.until, c.HoldsEnd)
	return s.refuse(c, claims.ArrivalOrder, rejection, t)
}

// DependsOnOrder reports whether the candidate fits only if it arrives after the pods in flight.
func (s *Statement) DependsOnOrder(c *Candidate) bool {
	patient := c.WithoutHolds()
	patient.Impatient = false
	refusal := s.Judge(patient)
	return refusal != nil && refusal.Cause == claims.ArrivalOrder
}

func (s *Statement) refuse(c *Candidate, cause claims.Cause, rejection *admission.Rejection, t tally) *Refusal {
	r := &Refusal{Node: s.Node.Name, Cause: cause, Rejection: rejection, Until: t.until, statement: s, tally: t}
	if cause.IsHold() && c.MayHold() {
		r.Until = state.Earliest(r.Until, c.HoldsEnd)
	}
	return r
}
