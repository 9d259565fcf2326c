package journal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/result"
)

// explain sets the kubelet's books beside the scheduler's view, and returns the differences.
// It also returns the view, which for a recording it may have had to correct.
func (l *lives) explain(pod *v1.Pod, rejection result.Rejection, saw *view, others []*v1.Pod) ([]result.Unseen, *view) {
	var unseen []result.Unseen
	for _, other := range others {
		counted := amountOf(other, rejection.Resource)
		holdsPort := rejection.Reason == nodeports.Name && !nodeports.Fits(pod, framework.NewNodeInfo(other))
		if counted == 0 && !holdsPort {
			continue
		}
		entry := result.Unseen{Pod: engine.KeyOf(other).String(), Amount: counted}
		seen := l.asSeen(other, pod, saw)
		switch {
		case seen == nil:
			entry.Cause, entry.Why = l.whyMissing(other, saw.at)
		case rejection.Resource == "":
			entry.Cause = result.CauseForgottenPort
			entry.Why = "holds the port, which the scheduler forgot when another pod that asked for it failed"
		default:
			entry.Amount -= amountOf(seen, rejection.Resource)
			if entry.Amount <= 0 {
				continue
			}
			entry.Cause, entry.Why = l.whyLarger(other, seen, saw.at)
		}
		unseen = append(unseen, entry)
	}
	if len(unseen) == 0 && saw.estimated && rejection.Resource != "" {
		if earlier := l.rewind(saw, pod); earlier != nil {
			return l.explain(pod, rejection, earlier, others)
		}
	}
	slices.SortFunc(unseen, func(a, b result.Unseen) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Pod, b.Pod))
	})
	return unseen, saw
}

// rewind corrects an estimated view that explains nothing. The scheduler would not have chosen the node
// had it seen all of that view, so rewind undoes the latest change that its watch could have missed: a
// resize, or a pod that some other scheduler bound. It returns nil if there was no such change.
func (l *lives) rewind(saw *view, pod *v1.Pod) *view {
	const longestLag = 10 * time.Second
	var earlier *view
	latest := saw.at - longestLag
	for i, other := range saw.pods {
		life := l.of(engine.KeyOf(other))
		resized := life.beforeResize != nil && life.beforeResize.Generation < other.Generation
		foreign := !life.scheduled || other.Spec.SchedulerName != pod.Spec.SchedulerName
		switch {
		case resized && life.resized >= latest:
			earlier = &view{at: saw.at, pods: slices.Clone(saw.pods)}
			earlier.pods[i] = life.beforeResize
			latest = life.resized
		case foreign && life.bound >= latest:
			earlier = &view{at: saw.at, pods: slices.Delete(slices.Clone(saw.pods), i, i+1)}
			latest = life.bound
		}
	}
	return earlier
}

// asSeen returns the other pod as the scheduler of pod knew it, or nil.
func (l *lives) asSeen(other, pod *v1.Pod, saw *view) *v1.Pod {
	key := engine.KeyOf(other)
	if i := slices.IndexFunc(saw.pods, func(seen *v1.Pod) bool { return engine.KeyOf(seen) == key }); i >= 0 {
		return saw.pods[i]
	}
	// A scheduler counts its own pods, in whatever order they land.
	if l.of(key).scheduled && other.Spec.SchedulerName == pod.Spec.SchedulerName {
		return &v1.Pod{Spec: other.Spec}
	}
	return nil
}

// whyMissing is for a pod that the scheduler did not see at all. A scheduler
// always counts its own pods, so that one was not its own.
func (l *lives) whyMissing(other *v1.Pod, chosen time.Duration) (result.Cause, string) {
	newcomer := causes.Newcomer{
		Static:           kubetypes.IsStaticPod(other),
		HadNodeName:      !l.of(engine.KeyOf(other)).scheduled,
		OfDaemonSet:      isDaemonSetPod(other),
		OfOtherScheduler: true,
	}
	cause := newcomer.Cause()
	return result.Cause(cause), l.describeArrival(other, cause, chosen)
}

func (l *lives) describeArrival(other *v1.Pod, cause causes.Cause, chosen time.Duration) string {
	life := l.of(engine.KeyOf(other))
	switch {
	case cause == causes.StaticPod && l.api.Pods.Get(engine.KeyOf(other)) == nil:
		return "static pod, with no mirror pod yet"
	case cause == causes.StaticPod:
		return "static pod, mirrored " + relative(life.created, chosen)
	case cause == causes.NodeName:
		return "created with its nodeName " + relative(life.created, chosen)
	case cause == causes.DaemonSetPod && life.created > chosen:
		return "DaemonSet pod, created " + relative(life.created, chosen)
	case cause == causes.DaemonSetPod:
		return "DaemonSet pod, bound " + relative(life.bound, chosen)
	default:
		return fmt.Sprintf("bound by %s %s", other.Spec.SchedulerName, relative(life.bound, chosen))
	}
}

func (l *lives) whyLarger(other, seen *v1.Pod, chosen time.Duration) (result.Cause, string) {
	life := l.of(engine.KeyOf(other))
	if life.resized > 0 && other.Generation != seen.Generation {
		return result.CauseResize, "resized " + relative(life.resized, chosen)
	}
	return result.CauseOverhead, "its overhead counts twice now that it has a status"
}

// relative places an event against the scheduler's choice.
func relative(event, chosen time.Duration) string {
	gap := max((event - chosen).Abs().Round(time.Millisecond), time.Millisecond)
	if event > chosen {
		return fmt.Sprintf("%v after the node was chosen", gap)
	}
	return fmt.Sprintf("%v earlier, within the watch lag", gap)
}
