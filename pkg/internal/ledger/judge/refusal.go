package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// DenialPrefix starts a Denial. Schedulers and gates of different releases meet, so it must not change.
const DenialPrefix = "preadmit keeps this pod off node "

// mostHolders keeps a refusal well inside an event's 1 kB.
const mostHolders = 4

// Refusal says why a pod may not go to a node.
type Refusal struct {
	Node  string
	Cause claims.Cause
	// Rejection is what the kubelet would say if every expected pod came.
	Rejection *admission.Rejection
	// Until is when time alone may lift the refusal. It is zero if only a change can.
	Until time.Time

	statement *Statement
	tally     tally
}

// Basis returns the node that a refusal rests on, if the state has it, and its
// revision then. outOfStep says that the state would have shown something else.
func Basis(r *Refusal) (n *state.Node, revision uint64, outOfStep bool) {
	if s := r.statement; s != nil {
		return s.source, s.revision, s.outOfStep
	}
	return nil, 0, false
}

// SeemsToFit reports whether stock filters, knowing all that we do, would still see room for the pod on the node.
func (r *Refusal) SeemsToFit(cost *admission.Pod) bool {
	trial := r.statement.Trial()
	return trial.SeemsToFit(cost)
}

// DeniedNode returns the node that a pod's last binding was denied, if its scheduler's last word on the pod is that denial.
func DeniedNode(pod *v1.Pod) string {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if scheduled == nil || scheduled.Reason != v1.PodReasonSchedulerError {
		return ""
	}
	_, rest, _ := strings.Cut(scheduled.Message, DenialPrefix)
	node, _, _ := strings.Cut(rest, ":")
	return node
}

// Summary names no node, pod or amount, so that equal refusals group in a FailedScheduling event.
func (r *Refusal) Summary() string {
	switch {
	case r.Cause == claims.Denied:
		return state.OnHold + claims.Because(r.Cause)
	case r.Cause.IsHold():
		return state.OnHold + " against " + r.Rejection.Reason + claims.Because(r.Cause)
	default:
		return state.WouldReject + r.Rejection.Reason + claims.Because(r.Cause)
	}
}

// Denial is the refusal as the gate words it.
func (r *Refusal) Denial() string { return DenialPrefix + r.Node + ": " + r.Detail() }

// Detail gives the kubelet's words and who holds the room.
func (r *Refusal) Detail() string {
	detail := fmt.Sprintf("the kubelet on %s would say %q", r.Node, r.Rejection.Reason+": "+r.Rejection.Message())
	switch {
	case r.Cause == claims.Denied:
		return "the gate has just denied the pod " + r.Node
	case r.Cause == claims.Settling:
		return r.Node + " is new, and half of it is kept for static pods not yet known"
	case r.Cause == claims.Probing:
		return "a similar pod is finding out whether " + detail
	case r.Cause == claims.Learned:
		return detail + ", to judge by an earlier rejection; one pod tries again at " + r.Until.UTC().Format(time.RFC3339)
	case r.Rejection.Resource == "" && r.Rejection.Reason != nodeports.Name:
		return detail
	}
	holders := r.holders()
	if extra := len(holders) - mostHolders; extra > 0 {
		holders = append(holders[:mostHolders], fmt.Sprintf("%d more", extra))
	}
	if len(holders) > 0 {
		detail += "; the room is held by " + strings.Join(holders, " and ")
	}
	return detail
}

func (r *Refusal) holders() (names []string) {
	books := &r.statement.Books
	for i, arrival := range r.tally.arrivals {
		if holder := r.tally.holders[i]; books.Contributes(arrival.Pod, r.Rejection) && !slices.Contains(names, holder) {
			names = append(names, holder)
		}
	}
	if len(r.tally.arrivals) > 0 {
		return names
	}
	// Stock filters saw room, so pods with overhead are the likely news.
	var withOverhead []string
	for _, resident := range r.statement.residents {
		if books.Contributes(resident.Cost, r.Rejection) {
			if names = append(names, resident.String()); resident.Cost.HasOverhead() && r.Rejection.Resource != "" {
				withOverhead = append(withOverhead, resident.String()+" with its overhead")
			}
		}
	}
	if len(withOverhead) > 0 {
		names = withOverhead
	}
	return slices.Sorted(slices.Values(names))
}
