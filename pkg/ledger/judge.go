package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
)

// recheckInterval is how often a pod is judged again when only pods that exist
// keep it out. Events normally come sooner.
const recheckInterval = 30 * time.Second

// tally is the pods expected on a node so far. It is passed by value so that
// its buffers can stay on the stack.
type tally struct {
	arrivals []admission.Arrival
	holders  []holder
	// until is when the first of them stops counting.
	until time.Time
}

// holder says for whom an arrival is expected: a claim or a kind of rival.
type holder struct {
	claim *claim
	rival *rivalKind
}

func (t tally) add(arrival admission.Arrival, h holder, until time.Time) tally {
	return tally{append(t.arrivals, arrival), append(t.holders, h), earliest(t.until, until)}
}

// Judge returns nil if the candidate may go to the node. It does not allocate
// then, unless more than 16 kinds of pod are expected there.
func (s *Statement) Judge(c *Candidate) *Refusal {
	if refusal := cmp.Or(s.refuseUnsupported(c), s.refuseBanned(c, Learned)); refusal != nil {
		return refusal
	}
	// A hold is the answer only if nothing else keeps the pod off the node.
	room := s.refuseForRoom(c)
	if room != nil && !room.Cause.IsHold() {
		return room
	}
	if refusal := cmp.Or(s.refuseMisaligned(c), room); refusal != nil {
		return refusal
	}
	if c.mayHold() {
		return cmp.Or(s.refuseBanned(c, Probing), s.holdForKubeletLag(c), s.holdReplacement(c), s.refuseDenied(c))
	}
	return s.refuseDenied(c)
}

func (s *Statement) refuseForRoom(c *Candidate) *Refusal {
	if len(s.claims)+len(c.rivals.flying)+len(c.rivals.parked) == 0 || c.exempt {
		if rejection := s.kubelet.Admit(c.cost, nil); rejection != nil {
			return s.refuse(c, Occupied, rejection, tally{})
		}
		return nil
	}
	return s.judge(c, 0)
}

// roomCauses is in order of certainty.
var roomCauses = [...]Cause{Occupied, Owed, Unseen, Margin, Preemptor, OwedToLowerPriority, OtherScheduler, Displaced, Settling}

// judge counts in the causes one by one, most certain first, and blames the
// first that leaves no room. With spare > 0 it asks for that many more copies.
func (s *Statement) judge(c *Candidate, spare int64) *Refusal {
	t := tally{arrivals: make([]admission.Arrival, 0, 16), holders: make([]holder, 0, 16)}
	if spare > 0 {
		t = t.add(admission.Arrival{Pod: c.cost, Copies: spare}, holder{}, time.Time{})
	}
	for _, cause := range roomCauses {
		if cause.IsHold() && !c.mayHold() {
			break
		}
		before := len(t.arrivals)
		t = s.addClaims(t, c, cause)
		if cause == OtherScheduler {
			t = s.addRivals(t, c)
		}
		if cause != Occupied && len(t.arrivals) == before {
			continue
		}
		if rejection := s.kubelet.Admit(c.cost, t.arrivals); rejection != nil {
			return s.refuse(c, cause, rejection, t)
		}
	}
	return nil
}

func (s *Statement) addClaims(t tally, c *Candidate, cause Cause) tally {
	for i := range s.claims {
		claim := &s.claims[i]
		if claim.causeFor(c) != cause || claim.lapsed(c.now) || claim.uid == c.pod.UID && claim.uid != "" {
			continue
		}
		preempts := (claim.kind == nominationClaim || claim.kind == preemptorClaim) && claim.priority > c.priority
		if claim.kind == preemptorClaim && !preempts {
			continue
		}
		// Room kept for a pod that could not use it would only be wasted. But a
		// preemptor gets its room victim by victim.
		certain := preempts || claim.kind != daemonSetClaim && claim.kind != nominationClaim
		if certain || (s.kubelet.RoomFor(claim.pod, t.arrivals) > 0 && c.yieldsTo(claim.priority, s.node.Name)) {
			t = t.add(admission.Arrival{Pod: claim.pod, Copies: 1}, holder{claim: claim}, claim.until)
		}
	}
	return t
}

func (c *claim) causeFor(candidate *Candidate) Cause {
	switch {
	case c.kind == settlingClaim:
		return Settling
	case c.kind == unseenClaim:
		return Unseen
	case c.kind == marginClaim:
		return Margin
	case c.kind == departureClaim:
		return Displaced
	case (c.kind == nominationClaim || c.kind == preemptorClaim) && c.priority > candidate.priority:
		return Preemptor
	case c.kind == nominationClaim || c.kind == preemptorClaim:
		return OtherScheduler
	case c.kind == daemonSetClaim && c.priority < candidate.priority:
		return OwedToLowerPriority
	default:
		return Owed
	}
}

func (s *Statement) refuse(c *Candidate, cause Cause, rejection *admission.Rejection, t tally) *Refusal {
	r := &Refusal{Node: s.node.Name, Cause: cause, Rejection: rejection, statement: s}
	if cause == Occupied {
		if s.kubelet.AdmitsLast(c.cost) {
			r.Cause, r.retryAt = ArrivalOrder, c.now.Add(recheckInterval)
		}
		return r
	}
	r.arrivals, r.holders = slices.Clone(t.arrivals), slices.Clone(t.holders)
	r.retryAt = earliest(t.until, c.now.Add(recheckInterval))
	if cause.IsHold() {
		r.retryAt = earliest(r.retryAt, c.holdsEnd)
	}
	return r
}
