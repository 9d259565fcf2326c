package gate

// A workload's parked pods are released in batches that double, starting from
// one. The first may only be a trial pod, after which every node refuses the rest again.

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// largestBatch is what the loop can write between two looks.
const largestBatch = 32

// lot is the parked pods of one workload.
type lot struct {
	// batch is how many the next look may release to nodes that would admit them.
	batch int
	// trialAt is when one pod may find out whether its scheduler still picks the nodes that refuse it.
	trialAt              time.Time
	backoff, mostBackoff time.Duration
}

func (g *Gate) newLot(now time.Time) *lot {
	args := g.options.Args
	backoff := max(args.RejectionBackoff.Duration, nominationTime)
	return &lot{batch: 1, trialAt: now.Add(backoff), backoff: backoff, mostBackoff: max(args.MaxRejectionBackoff.Duration, backoff)}
}

// lotLook is one look at a lot.
type lotLook struct {
	*lot
	*workload
	// pods are the workload's waiting ones, parked or not. Those in released are about to be.
	pods, released []*waiting.Pod
	announced      sets.Set[types.UID]
	cluster        *assumptions
	now            time.Time
}

// release returns the pods that may go, and tells each newly parked pod why it may not.
func (l *lotLook) release(enforces bool, wishes *reconcile.Wishes) (released []*waiting.Pod) {
	parked, others := l.split()
	if len(parked) == 0 {
		return nil
	}
	if !enforces || l.schedulerSeesNoRoom(others) {
		return parked
	}
	hasIdleRoom := l.leaveRoomFor(others)
	trapped, admitted := map[string]survey.Outlook{}, 0
	for _, pod := range parked {
		outlook, isTrapped := trapped[pod.Kind()]
		if !isTrapped && admitted < l.batch {
			outlook = l.cluster.survey().OutlookOf(pod.Surveyed())
			isTrapped = l.isTrapped(outlook)
			if !isTrapped {
				released = append(released, pod)
			}
			if outlook.Admitting != "" {
				l.cluster.assume(pod, outlook.Admitting)
				admitted++
			}
		}
		if isTrapped {
			trapped[pod.Kind()] = outlook
			l.announce(pod, outlook, wishes)
		}
	}
	if admitted == l.batch {
		l.batch = min(2*l.batch, largestBatch)
	} else {
		l.batch = 1
	}
	if len(released) > 0 || l.now.Before(l.trialAt) {
		return released
	}
	if hasIdleRoom || len(others) == 0 && l.needsTrial(parked[0], trapped[parked[0].Kind()]) {
		l.backoff = min(2*l.backoff, l.mostBackoff)
		l.trialAt = l.now.Add(l.backoff)
		return parked[:1]
	}
	return nil
}

func (l *lotLook) split() (parked, others []*waiting.Pod) {
	released := sets.New[types.UID]()
	for _, pod := range l.released {
		released.Insert(pod.UID)
	}
	for _, pod := range l.pods {
		if marks.IsParked(pod.Pod) && !released.Has(pod.UID) {
			parked = append(parked, pod)
		} else if len(marks.WithoutParking(pod.Spec.SchedulingGates)) == 0 {
			others = append(others, pod)
		}
	}
	return parked, others
}

// schedulerSeesNoRoom reports whether the pods are better off with their scheduler, where they
// cost no denials, may preempt, and are seen by autoscalers.
func (l *lotLook) schedulerSeesNoRoom(others []*waiting.Pod) bool {
	return !l.preempts && l.now.Sub(l.deniedAt) > nominationTime && slices.ContainsFunc(others, (*waiting.Pod).IsUnschedulable)
}

// leaveRoomFor counts the pods that will come to their scheduler before any that is released now. A steered one is counted already.
// It reports whether it left room for a denied pod, whose own volumes or affinities may keep it from ever using that.
func (l *lotLook) leaveRoomFor(others []*waiting.Pod) (forDenied bool) {
	for _, pod := range others {
		if pod.IsUnschedulable() || pod.Status.NominatedNodeName != "" {
			continue
		}
		nodeName := l.cluster.survey().OutlookOf(pod.Surveyed()).Admitting
		if nodeName == "" {
			break
		}
		l.cluster.assume(pod, nodeName)
		forDenied = forDenied || pod.IsDenied()
	}
	return forDenied
}

// needsTrial is false where the ledger itself will tell when the pod can run.
func (l *lotLook) needsTrial(pod *waiting.Pod, outlook survey.Outlook) bool {
	if outlook.Trap != nil {
		return outlook.Trap.Cause.IsAboutRoom()
	}
	// It could make room by preempting, if its scheduler chose the right node.
	return l.cluster.survey().HasCapableNode(pod.Surveyed())
}

func (l *lotLook) announce(pod *waiting.Pod, outlook survey.Outlook, wishes *reconcile.Wishes) {
	if l.announced.Has(pod.UID) {
		return
	}
	why := "its scheduler has evicted pods for a node that would reject it"
	if outlook.Trap != nil {
		why = outlook.Trap.Detail()
	}
	wishes.Events = append(wishes.Events, reconcile.Event{
		Pod: pod.Pod, Type: v1.EventTypeWarning, Reason: "Parked",
		Note: "No node would admit this pod, so it has the scheduling gate " + marks.ParkingGate + " until one would: " + why,
	})
}
