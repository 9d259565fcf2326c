package gate

// A stock scheduler forgets a denial, and may pick the same node again while
// others have room. But it tries a pod's nominated node first. So the gate
// nominates a node that would admit the pod, and another if that one is passed over.
//
// Bound: a nomination ends when its node would no longer admit the pod, when the
// scheduler finds the pod unschedulable, or nominationTime after the last denial.
// It must not linger, because autoscalers add no node for a nominated pod.

import (
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

const (
	// nominationTime outlasts a scheduler's longest backoff.
	nominationTime = longestBackoff + 5*time.Second
	// steerInterval is how often a denied pod's choice of node is reviewed.
	steerInterval = time.Second
	// mostRemembered bounds the list of nodes that were passed over. The oldest gets another turn.
	mostRemembered = 16
)

// steering is where one denied pod is being sent.
type steering struct {
	// needed is false if the scheduler will find another node by itself.
	needed bool
	// nominated is the node that we want, and written the last of ours that the pod may have. Either may be empty.
	nominated, written string
	passedOver         []string
	reviewAt           time.Time
}

// after returns the steering that follows a denial.
func (s steering) after(b *refusedBinding) steering {
	next := steering{needed: b.seemsToFit || b.past.count > 0, written: s.written, passedOver: s.passedOver}
	if s.nominated != "" && s.nominated != b.Node && b.Pod.Status.NominatedNodeName == s.nominated {
		next.passedOver = state.AppendBounded(slices.Clone(s.passedOver), s.nominated, mostRemembered)
	}
	return next
}

// planSteering is for one denied pod. cluster counts every pod that is being steered.
func (g *Gate) planSteering(pod *waiting.Pod, d *denial, cluster *assumptions, wishes *reconcile.Wishes, now time.Time) {
	current := pod.Status.NominatedNodeName
	if current != "" && current == d.nominated {
		d.written = current
	}
	if current != "" && current != d.written {
		d.nominated = "" // its scheduler has a plan of its own
		return
	}
	// Until its scheduler has reported the denial, it would clear our nomination.
	steers := d.needed && !g.options.NoSteering && pod.IsDenied() && now.Before(d.at.Add(nominationTime))
	switch {
	case !steers:
		d.nominated = ""
	case !now.Before(d.reviewAt):
		d.reviewAt = now.Add(steerInterval)
		d.nominated = chooseNode(pod, d, cluster.survey())
	}
	if steers {
		wishes.AskAgain(d.reviewAt)
	}
	if d.nominated != "" {
		cluster.assume(pod, d.nominated)
	}
	if current == d.nominated {
		return
	}
	// The scheduler may have gone on to preempt on that very node.
	if pod.IsUnschedulable() && cluster.survey().IsVacating(current) {
		d.written = ""
		return
	}
	if current == "" {
		d.written = d.nominated
	}
	wishes.Nominate = append(wishes.Nominate, reconcile.Placement{Pod: pod.Pod, Node: d.nominated})
}

func chooseNode(pod *waiting.Pod, d *denial, cluster *survey.Survey) string {
	if d.nominated != "" && cluster.Admits(pod.Surveyed(), d.nominated) {
		return d.nominated
	}
	return cluster.Elsewhere(pod.Surveyed(), d.node, d.passedOver)
}
