package gate

// A workload's parked pods are released in batches that double, starting from
// one. The first may only be a trial pod, after which every node refuses the rest again.

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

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

// releasePass decides which pods of one lot may go now.
type releasePass struct {
	*lot
	*workload
	// pods are the workload's waiting ones, parked or not. Those in released are about to be unparked.
	pods, released []*waiting.Pod
	announced      sets.Set[types.UID]
	isEnforced     bool
	cluster        *assumptions
	logger         klog.Logger
	now            time.Time
}

// newReleasePass opens a lot for pods that another leader parked.
func (g *Gate) newReleasePass(controller types.UID, pods []*waiting.Pod, cluster *assumptions, now time.Time) *releasePass {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := &g.parking
	if p.lots[controller] == nil {
		p.lots[controller] = g.newLot(now)
	}
	if g.workloads[controller] == nil {
		g.workloads[controller] = &workload{deniedAt: now}
	}
	return &releasePass{
		lot:        p.lots[controller],
		workload:   g.workloads[controller],
		pods:       pods,
		released:   p.released,
		announced:  p.announced,
		isEnforced: g.enforces(pods[0].Spec.SchedulerName),
		cluster:    cluster,
		logger:     g.options.Logger.V(4),
		now:        now,
	}
}

// release returns the pods that may go, and tells each newly parked pod why it may not.
func (l *releasePass) release(wishes *reconcile.Wishes) []*waiting.Pod {
	parked, others := l.split()
	if len(parked) == 0 {
		return nil
	}
	if !l.isEnforced {
		return l.because("its scheduler is only audited", parked)
	}
	if l.schedulerSeesNoRoom(others) {
		return l.because("its scheduler no longer picks the nodes that would reject it", parked)
	}
	hasIdleRoom := l.leaveRoomFor(others)
	untrapped, traps := l.nextBatch(parked, wishes)
	if len(untrapped) > 0 {
		return l.because("a node would admit it, or its scheduler can see that none would", untrapped)
	}
	first := parked[0]
	isTrialDue := !l.now.Before(l.trialAt)
	if isTrialDue && (hasIdleRoom || len(others) == 0 && l.needsTrial(first, traps[first.Kind()])) {
		l.backoff = min(2*l.backoff, l.mostBackoff)
		l.trialAt = l.now.Add(l.backoff)
		return l.because("a trial is due", parked[:1])
	}
	return nil
}

func (l *releasePass) because(why string, released []*waiting.Pod) []*waiting.Pod {
	for _, pod := range released {
		l.logger.Info("Releasing a parked pod", "pod", klog.KObj(pod), "why", why)
	}
	return released
}

// nextBatch returns the parked pods that are no longer trapped, and the outlook of each kind of pod that still is.
func (l *releasePass) nextBatch(parked []*waiting.Pod, wishes *reconcile.Wishes) (untrapped []*waiting.Pod, traps map[string]survey.Outlook) {
	traps = map[string]survey.Outlook{}
	admitted := 0
	for _, pod := range parked {
		if outlook, isTrapped := traps[pod.Kind()]; isTrapped {
			l.announce(pod, outlook, wishes)
			continue
		}
		if admitted == l.batch {
			continue
		}
		outlook := l.cluster.survey().OutlookOf(pod.Surveyed())
		if l.isTrapped(outlook) {
			traps[pod.Kind()] = outlook
			l.announce(pod, outlook, wishes)
			continue
		}
		untrapped = append(untrapped, pod)
		if outlook.Admitting != "" {
			l.cluster.assume(pod, outlook.Admitting)
			admitted++
		}
	}
	if admitted == l.batch {
		l.batch = min(2*l.batch, largestBatch)
	} else {
		l.batch = 1
	}
	return untrapped, traps
}

// split leaves out the pods that wait for someone else's scheduling gate alone.
func (l *releasePass) split() (parked, others []*waiting.Pod) {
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
func (l *releasePass) schedulerSeesNoRoom(others []*waiting.Pod) bool {
	return !l.preempts && l.now.Sub(l.deniedAt) > nominationTime && slices.ContainsFunc(others, (*waiting.Pod).IsUnschedulable)
}

// leaveRoomFor counts the pods that will come to their scheduler before any that is released now. A steered one is counted already.
// It reports whether it left room for a denied pod, whose own volumes or affinities may keep it from ever using that.
func (l *releasePass) leaveRoomFor(others []*waiting.Pod) (forDenied bool) {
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

// needsTrial reports whether one pod must go to its scheduler, to find out whether that still picks the
// nodes that refuse it. That is not needed where the ledger itself will tell when the pod can run.
func (l *releasePass) needsTrial(pod *waiting.Pod, outlook survey.Outlook) bool {
	if outlook.Trap != nil {
		return outlook.Trap.Cause.IsAboutRoom()
	}
	// It could make room by preempting, if its scheduler chose the right node.
	return l.cluster.survey().HasCapableNode(pod.Surveyed())
}

func (l *releasePass) announce(pod *waiting.Pod, outlook survey.Outlook, wishes *reconcile.Wishes) {
	if l.announced.Has(pod.UID) {
		return
	}
	why := "its scheduler has evicted pods for a node that would reject it"
	if outlook.Trap != nil {
		why = outlook.Trap.Detail()
	}
	l.logger.Info("A pod is parked", "pod", klog.KObj(pod), "why", why)
	wishes.Events = append(wishes.Events, reconcile.Event{
		Pod: pod.Pod, Type: v1.EventTypeWarning, Reason: "Parked",
		Note: "No node would admit this pod, so it has the scheduling gate " + marks.ParkingGate + " until one would: " + why,
	})
}
