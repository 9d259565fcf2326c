package recording

// A watch shows a pod's versions, and not who wrote them. What was done is read from their differences.

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/simulator/source/internal/history"
)

func (r *reader) addPod(pod *v1.Pod, as entryType, span history.Span) error {
	old := r.pods[pod.UID]
	if as == deleted {
		r.addDeletion(pod, old, span)
		return nil
	}
	p, err := r.See(pod, span.Done)
	if err != nil {
		return err
	}
	r.pods[pod.UID] = pod
	if old == nil {
		p.Created(span)
		old = &v1.Pod{Spec: pod.Spec}
		// After a gap, a pod is first seen when a scheduler has long dealt with it.
		if _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); scheduled != nil || pod.Status.StartTime != nil {
			old.Spec.NodeName = ""
		}
	}
	switch {
	case old.Spec.NodeName == "" && pod.Spec.NodeName != "":
		p.Bound(span, pod.Spec.NodeName)
	case pod.Spec.NodeName == "" && !equality.Semantic.DeepEqual(old.Status, pod.Status):
		p.Attempted(span)
	}
	if pod.Status.StartTime != nil || podutil.IsPodTerminal(pod) {
		p.Reported(span, &pod.Status)
	}
	if !sameResources(&old.Spec, &pod.Spec) {
		p.Resized(span, pod)
	}
	if pod.DeletionTimestamp != nil && old.DeletionTimestamp == nil {
		p.Deleted(span, pod.DeletionGracePeriodSeconds, deleterOf(pod))
	}
	return nil
}

func (r *reader) addDeletion(pod, old *v1.Pod, span history.Span) {
	delete(r.pods, pod.UID)
	if old == nil {
		return
	}
	p := r.Pod(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.UID)
	if old.DeletionTimestamp == nil {
		p.Deleted(span, new(int64(0)), deleterOf(old))
	} else if !podutil.IsPodTerminal(old) && old.Spec.NodeName != "" {
		p.Reported(span, &v1.PodStatus{Phase: v1.PodSucceeded})
	}
}

func sameResources(a, b *v1.PodSpec) bool {
	same := func(a, b v1.Container) bool { return equality.Semantic.DeepEqual(a.Resources, b.Resources) }
	return slices.EqualFunc(a.Containers, b.Containers, same) && slices.EqualFunc(a.InitContainers, b.InitContainers, same) && equality.Semantic.DeepEqual(a.Resources, b.Resources)
}

// deleterOf guesses who deleted a pod. A user's plain deletion looks like a controller's, and is taken for one.
func deleterOf(pod *v1.Pod) history.Deleter {
	_, disruption := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	switch cmp.Or(disruption, &v1.PodCondition{}).Reason {
	case v1.PodReasonPreemptionByScheduler:
		return history.Preemption
	case "EvictionByEvictionAPI":
		return history.Outsider
	default:
		return history.Controller
	}
}
