package claims

// When nothing is known of a new node's static pods, half of the node is held
// for a moment to let their mirror pods appear. A pod that leaves that much
// free need not wait.
//
// Bound: SettleTime from when the node, or the first of its labelled pool, became schedulable.

import (
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

func settling(s Scene) []Claim {
	n := s.Node
	settleTime := s.Args.SettleTime.Duration
	if !s.Now.Before(n.Joined.Add(settleTime)) {
		return nil
	}
	if len(n.Mirrors) > 0 || len(s.predictedStaticPods()) > 0 {
		return nil
	}
	since := n.Joined
	for sibling := range s.Members(n.Pool) {
		// Nodes that only look alike are no proof that this one runs no static pod.
		if sibling.EverSchedulable && n.Pool.Value().Label != "" {
			since = state.Earliest(since, sibling.Joined)
		}
	}
	return []Claim{HalfOf(&n.Empty, since.Add(settleTime))}
}

// HalfOf returns a hold on half of a node whose debts are not known yet.
func HalfOf(node *admission.Node, until time.Time) Claim {
	return Claim{Holder: "static pods not yet known", Room: node.Share(2), Why: UnlessExempt(Settling), Until: until}
}
