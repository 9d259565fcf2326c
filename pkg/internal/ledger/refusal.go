package ledger

import (
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// Refusal says why a pod may not go to a node.
type Refusal struct {
	Node  string
	Cause Cause
	// Rejection is what the kubelet would say if every expected pod came.
	Rejection *admission.Rejection
	// Until is when time alone may lift the refusal. It is zero if only a change can.
	Until time.Time

	source *judge.Refusal
}

func released(r *judge.Refusal) *Refusal {
	if r == nil {
		return nil
	}
	return &Refusal{r.Node, Cause(r.Cause), r.Rejection, r.Until, r}
}

// judged also serves a Refusal that the caller has made.
func (r *Refusal) judged() *judge.Refusal {
	if r.source != nil {
		return r.source
	}
	return &judge.Refusal{Node: r.Node, Cause: claims.Cause(r.Cause), Rejection: r.Rejection, Until: r.Until}
}

// Summary names no node, pod or amount, so that equal refusals group in a FailedScheduling event.
func (r *Refusal) Summary() string { return r.judged().Summary() }

// Denial is the refusal as the gate words it.
func (r *Refusal) Denial() string { return r.judged().Denial() }

// Detail gives the kubelet's words and who holds the room.
func (r *Refusal) Detail() string { return r.judged().Detail() }

// SeemsToFit reports whether stock filters, knowing all that we do, would still see room for the pod on the node.
// The refusal must come from the ledger.
func (r *Refusal) SeemsToFit(cost *admission.Pod) bool { return r.source.SeemsToFit(cost) }
