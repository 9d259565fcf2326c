package ledger

// When nothing is known of a new node's static pods, half of the node is held
// for a moment to let their mirror pods appear. A pod that leaves that much
// free need not wait.
//
// Bound: SettleTime from when the node, or the first of its siblings, became
// schedulable; and MaxHold for each pod.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/preadmit/preadmit/pkg/admission"
)

// settledAt returns when the node's settling ends. That is the zero time if it needs none.
func (l *Ledger) settledAt(a *account) time.Time {
	declared := slices.ContainsFunc(l.declared, func(pod declaredStaticPod) bool {
		return pod.nodes.Matches(labels.Set(a.node.Labels))
	})
	if declared || len(a.mirrors) > 0 || (a.pool != nil && len(a.pool.usual) > 0) {
		return time.Time{}
	}
	since := a.joined
	if a.pool != nil {
		since = earliest(since, a.pool.since)
	}
	return since.Add(l.args.SettleTime.Duration)
}

func halfOf(node *admission.Node, until time.Time) claim {
	return claim{kind: settlingClaim, holder: "static pods not yet known", pod: node.Share(2), until: until}
}
