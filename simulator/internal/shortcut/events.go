package shortcut

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	upstream "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/informer"
)

// Follow subscribes to a scheduler's pods. Upstream's handler must be their last.
func (c *Chooser) Follow(logger klog.Logger, s *upstream.Scheduler, pods *informer.Informer[*v1.Pod]) error {
	pods.BypassLastHandler(func(old, pod *v1.Pod) bool {
		if !onlyStarts(old, pod) || !c.replaceInPlace(old, pod) {
			return false
		}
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

// onlyStarts is true of a change of status that leaves a bound pod's cost as it is.
func onlyStarts(old, pod *v1.Pod) bool {
	if old.Spec.NodeName == "" || pod.DeletionTimestamp != nil || apiserver.IDOf(&old.Spec) != apiserver.IDOf(&pod.Spec) || !maps.Equal(old.Labels, pod.Labels) {
		return false
	}
	// Scoring makes up a request that is missing, but only until there is a status.
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if container.Resources.Requests.Cpu().IsZero() || container.Resources.Requests.Memory().IsZero() {
			return false
		}
	}
	return apiserver.CostsItsSpec(old) && apiserver.CostsItsSpec(pod)
}

// replaceInPlace keeps the pod's cost, and its node's generation. The cache shares each PodInfo with the snapshot.
func (c *Chooser) replaceInPlace(old, pod *v1.Pod) bool {
	if n := c.census.byName[pod.Spec.NodeName]; n != nil {
		for _, info := range slices.Backward(n.info.Pods) {
			if info.GetPod() == old {
				info.(*framework.PodInfo).Pod = pod
				return true
			}
		}
	}
	return false
}
