package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Cause says what keeps a pod off a node.
type Cause int

const (
	// Occupied means the pods on the node, as its kubelet counts them.
	Occupied Cause = iota
	// Owed means a debt to a static pod, or to a DaemonSet pod of at least equal priority.
	Owed
	// OwedToLowerPriority is a hold for a DaemonSet pod of lower priority.
	OwedToLowerPriority
	// OtherScheduler is a hold for another scheduler's pods in flight.
	OtherScheduler
	// Settling is a hold on a new node whose static pods are unknown.
	Settling
	// ArrivalOrder means that the pod fits only if it reaches the kubelet after
	// a pod in flight. It lasts as long as that binding does, for any pod.
	ArrivalOrder
	// Denied leaves out, for one attempt, a node that the gate has just denied the pod.
	Denied
	// Unsupported means what the API or the settings show that the kubelet cannot run.
	Unsupported
	// Learned means that the node, or its pool, has rejected an alike pod.
	Learned
	// Unseen means a debt to pods that only the kubelet's count has shown.
	Unseen
	// Margin means the room that the settings keep free.
	Margin
	// Preemptor means a debt to another scheduler's pod of higher priority that is nominated there.
	Preemptor
	// Misaligned means that no NUMA zone has room.
	Misaligned
	// Probing is a hold while an alike pod finds out whether the kubelet can run it.
	Probing
	// KubeletLag is a hold for a change that the kubelet, or its topology report, may not have caught up with.
	KubeletLag
	// Displaced is a hold on the room of a pod that has just failed.
	Displaced
)

func (c Cause) String() string {
	return [...]string{
		"Occupied", "Owed", "OwedToLowerPriority", "OtherScheduler", "Settling", "ArrivalOrder", "Denied",
		"Unsupported", "Learned", "Unseen", "Margin", "Preemptor", "Misaligned", "Probing", "KubeletLag", "Displaced",
	}[c]
}

// IsHold reports whether the cause is a short wait, not a shortage.
func (c Cause) IsHold() bool { return c > Owed && c <= Denied || c >= Probing }

// IsAboutRoom reports whether fewer pods on the node could lift the refusal.
func (c Cause) IsAboutRoom() bool {
	return c != Unsupported && c != Learned && c != Probing && c != KubeletLag
}

// onHold starts the summary of every hold. Other copies of the plugin look for
// it in a pod's PodScheduled condition, so it must not change.
const onHold = "node(s) on hold"

// wouldReject starts every other summary.
const wouldReject = "node(s) would reject a pod with "

// mostHolders keeps a refusal well inside an event's 1 kB.
const mostHolders = 4

// Refusal says why a pod may not go to a node.
type Refusal struct {
	Node  string
	Cause Cause
	// Rejection is what the kubelet would say if every expected pod came.
	Rejection *admission.Rejection

	// retryAt is when time alone may lift the refusal. It is zero for Occupied.
	retryAt   time.Time
	statement *Statement
	arrivals  []admission.Arrival
	holders   []holder
}

// Summary names no node, pod or amount, so that equal refusals group in a
// FailedScheduling event.
func (r *Refusal) Summary() string {
	reason := r.Rejection.Reason
	switch r.Cause {
	case Occupied, Unsupported, Misaligned:
		return wouldReject + reason
	case Learned:
		return wouldReject + reason + ", as they or their siblings did an alike one"
	case Unseen:
		return wouldReject + reason + ", by their kubelet's own count"
	case Margin:
		return wouldReject + reason + " if the declared margin were in use"
	case Preemptor:
		return wouldReject + reason + " once a nominated pod of higher priority arrives"
	case Probing:
		return onHold + " against " + reason + " until an alike pod has tried"
	case KubeletLag:
		return onHold + " against " + reason + " until their kubelet catches up"
	case Displaced:
		return onHold + " against " + reason + " because a pod has just failed there"
	case Owed:
		return wouldReject + reason + " once owed system pods arrive"
	case OwedToLowerPriority:
		return onHold + " against " + reason + " until a DaemonSet pod lands"
	case OtherScheduler:
		return onHold + " against " + reason + " until another scheduler's pods land"
	case Denied:
		return onHold + " because the gate has just denied them"
	case ArrivalOrder:
		return onHold + " against " + reason + " until a binding lands"
	default:
		return onHold + " against " + reason + " until their static pods are known"
	}
}

// Detail gives the kubelet's words and who holds the room.
func (r *Refusal) Detail() string {
	switch r.Cause {
	case Denied:
		return "the gate has just denied the pod " + r.Node
	case Settling:
		return fmt.Sprintf("%s is new, and half of it is kept for static pods not yet known", r.Node)
	}
	detail := fmt.Sprintf("the kubelet on %s would say %q", r.Node, r.Rejection.Reason+": "+r.Rejection.Message())
	switch {
	case r.Cause == Probing:
		return fmt.Sprintf("an alike pod is finding out whether %s", detail)
	case r.Cause == Learned:
		return detail + ", to judge by an earlier rejection; one pod tries again at " + r.retryAt.UTC().Format(time.RFC3339)
	case r.Rejection.Resource == "" && r.Rejection.Reason != nodeports.Name:
		return detail
	}
	holders := r.describeHolders()
	if extra := len(holders) - mostHolders; extra > 0 {
		holders = append(holders[:mostHolders], fmt.Sprintf("%d more", extra))
	}
	if len(holders) > 0 {
		detail += "; the room is held by " + strings.Join(holders, " and ")
	}
	return detail
}

func (r *Refusal) describeHolders() []string {
	kubelet := &r.statement.kubelet
	var names []string
	if r.Cause != Occupied && r.Cause != ArrivalOrder {
		for i, arrival := range r.arrivals {
			switch h := r.holders[i]; {
			case !kubelet.Contributes(arrival.Pod, r.Rejection):
			case h.claim != nil:
				names = append(names, h.claim.holder)
			case h.rival != nil:
				names = append(names, h.rival.describe(arrival.Copies))
			}
		}
		return names
	}
	// Stock filters saw room, so pods with overhead are the likely news.
	var withOverhead []string
	for _, resident := range r.statement.residents {
		if kubelet.Contributes(resident.cost, r.Rejection) {
			names = append(names, resident.holder())
			if resident.cost.HasOverhead() && r.Rejection.Resource != "" {
				withOverhead = append(withOverhead, resident.holder()+" with its overhead")
			}
		}
	}
	if len(withOverhead) > 0 {
		names = withOverhead
	}
	slices.Sort(names)
	return names
}
