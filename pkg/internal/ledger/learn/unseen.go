package learn

// An OutOf message gives the kubelet's own count. What that has beyond the pods
// that the API showed is owed to a pod that nobody can see, such as a static pod
// whose mirror was refused.
//
// Bound: as for a lesson. A new mirror pod pays it off, and so does a probe
// that the kubelet admits. A change to the node ends it early.

import (
	"cmp"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

type unseenDebt struct {
	backoff
	amount int64
	// rejected is the last pod to show the debt.
	rejected *departure
}

func (m *Memory) oweUnseen(n *node, f Failure, d *departure, amount int64) {
	if amount <= 0 || m.Args.RejectionBackoff.Duration == 0 {
		return
	}
	debt := cmp.Or(n.unseen[f.Resource], &unseenDebt{})
	if !f.At.Before(debt.last) {
		debt.amount, debt.rejected = amount, d
	}
	debt.fail(f, m.Args.RejectionBackoff.Duration, m.Args.MaxRejectionBackoff.Duration)
	n.unseen[f.Resource] = debt
}

// explainUnseen is for a new mirror pod, or a pod that has just been admitted.
// Either may be what the kubelet counted.
func (n *node) explainUnseen(p *state.Pod) {
	for name, debt := range n.unseen {
		if judged := debt.rejected; p.StaticPod != "" || judged.BoundIn < p.BoundIn && p.BoundIn < judged.leftIn && judged.mayFollow(p) {
			debt.amount -= n.Empty.Cost(p.Cost, name)
		}
		if debt.amount <= 0 || debt.probe == p.UID {
			delete(n.unseen, name)
		}
	}
}

// unseenClaims leaves out what predicted static pods are owed already.
func (n *node) unseenClaims(s claims.Scene) (owed []claims.Claim) {
	for name, debt := range n.unseen {
		amount, probe := debt.amount, debt.probe
		for _, static := range claims.InForce(claims.StaticPods(s), s.Now) {
			amount -= n.Empty.Cost(static.Room, name)
		}
		if amount > 0 {
			owed = append(owed, claims.Claim{
				Holder: "pods that only the kubelet sees, as a rejection for " + string(name) + " showed",
				Room:   admission.RoomOf(name, amount), Until: debt.until,
				Why: func(a *claims.Applicant) claims.Cause { return claims.If(!a.Exempt && a.UID != probe, claims.Unseen) },
			})
		}
	}
	return owed
}

// HasUnseen reports whether a rejection has shown pods on the node that the API does not, and nothing has disproved that.
func (m *Memory) HasUnseen(n *state.Node) bool { return len(m.nodes[n].unseen) > 0 }

// LapsedUnseen returns the room of the debts whose backoff is over, and that no probe has tested yet.
func (m *Memory) LapsedUnseen(n *state.Node, now time.Time) (room []*admission.Pod) {
	for name, debt := range m.nodes[n].unseen {
		if !now.Before(debt.until) {
			room = append(room, admission.RoomOf(name, debt.amount))
		}
	}
	return room
}
