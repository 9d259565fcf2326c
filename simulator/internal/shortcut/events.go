package shortcut

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	upstream "k8s.io/kubernetes/pkg/scheduler"

	"github.com/preadmit/preadmit/simulator/internal/informer"
)

// Follow subscribes to a scheduler's pods. Upstream's handler must be their last.
func (c *Chooser) Follow(logger klog.Logger, s *upstream.Scheduler, pods *informer.Informer[*v1.Pod]) error {
	pods.BypassLastHandler(func(old, pod *v1.Pod) bool {
		// Upstream would cost both versions again, only to find that nothing has changed.
		cached := c.cache.pods[pod.UID]
		if old.Spec.NodeName == "" || cached == nil || !c.cache.costs.countAlike(old, pod) {
			return false
		}
		cached.Pod = pod
		s.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Update}, old, pod, nil)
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
		n.mayHaveNominees = true
	}
}
