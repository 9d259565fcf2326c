package shortcut

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	upstream "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/informer"
)

// Follow spares a scheduler the pod events that change nothing for it, and tells the Chooser of nominations.
// Upstream's handler must be the last one that was added to the informer.
func (c *Chooser) Follow(logger klog.Logger, s *upstream.Scheduler, pods *informer.Informer[*v1.Pod]) error {
	s.SchedulingQueue = &quietQueue{SchedulingQueue: s.SchedulingQueue}
	pods.BypassLastHandler(func(old, pod *v1.Pod) bool {
		// Upstream would cost both versions again, only to find that nothing has changed.
		if old.Spec.NodeName != "" && c.cache.costs.differInStatus(old, pod) && c.cache.UpdatePod(logger, old, pod) == nil {
			s.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Update}, old, pod, nil)
			return true
		}
		cached := c.cache.pods[pod.UID]
		if cached == nil || !cached.assumed || !c.cache.costs.countAlike(cached.Pod, pod) {
			return false
		}
		cached.Pod = pod
		cached.assumed = false
		s.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, framework.EventAssignedPodAdd, nil, pod, nil)
		s.SchedulingQueue.DeleteNominatedPodIfExists(pod) // an assumed pod is nowhere else in the queue
		return true
	})
	note := func(pod any) { c.NoteNomination(pod.(*v1.Pod).Status.NominatedNodeName) }
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, pod any) { note(pod) }})
	return err
}

// NoteNomination says that a node may have a nominated pod from now on.
func (c *Chooser) NoteNomination(nodeName string) {
	if nodeName == "" {
		return
	}
	c.census.nominated.Insert(nodeName)
	if n := c.census.byName[nodeName]; n != nil {
		c.census.mayHaveNominees[n.id] = true
	}
}

// quietQueue drops the events that could wake no pod. Upstream also keeps them for
// the pods in flight, but a simulated cycle takes no time in which one could come.
type quietQueue struct {
	queue.SchedulingQueue
	// unchecked is how many events are passed on before the queue is checked again. A check lists every
	// unschedulable pod, so it is made less often when there are many.
	unchecked int
}

func (q *quietQueue) MoveAllToActiveOrBackoffQueue(logger klog.Logger, event fwk.ClusterEvent, old, latest any, preCheck queue.PreEnqueueCheck) {
	if q.unchecked == 0 {
		q.unchecked = len(q.UnschedulablePods())
	}
	if q.unchecked > 0 {
		q.unchecked--
		q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, old, latest, preCheck)
	}
}
