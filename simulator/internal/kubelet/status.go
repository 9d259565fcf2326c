package kubelet

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/preadmit/preadmit/simulator/trace"
)

// Until its first housekeeping a kubelet cannot rule out that a pod has
// containers running, so it holds a terminal status back for its next full sync.
const (
	firstHousekeeping = 2 * time.Second
	statusSyncPeriod  = 10 * time.Second
)

func (k *kubelet) reportFirst(p *admitted) {
	if k.Recording != nil {
		if at, ok := k.Recording.ReportedAt[p.latest.UID]; ok {
			k.engine.At(at, k.whileUp(func() { k.writeStatus(p) }))
			return
		}
	}
	k.report(p)
}

func (k *kubelet) report(p *admitted) { k.statusWrites.Send(k.whileUp(func() { k.writeStatus(p) })) }

func (k *kubelet) writeStatus(p *admitted) {
	k.api.UpdatePodStatus(p.latest, func(status *v1.PodStatus) {
		if podutil.IsPodPhaseTerminal(status.Phase) {
			return
		}
		if status.StartTime == nil {
			status.StartTime = new(k.api.Now())
		}
		if p.running {
			status.Phase = v1.PodRunning
		}
		if p.ready && !podutil.IsPodReadyConditionTrue(*status) {
			status.Conditions = append(status.Conditions, v1.PodCondition{
				Type:               v1.PodReady,
				Status:             v1.ConditionTrue,
				LastTransitionTime: k.api.Now(),
			})
		}
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodResizePending })
		if p.resizeBlocked != "" {
			status.Conditions = append(status.Conditions, v1.PodCondition{
				Type:               v1.PodResizePending,
				Status:             v1.ConditionTrue,
				Reason:             p.resizeBlocked,
				ObservedGeneration: p.latest.Generation,
			})
		}
		allocated := k.reportedSizeOf(p.allocated)
		actuated := k.reportedSizeOf(p.actuated)
		status.InitContainerStatuses = allocated.initContainers
		status.ContainerStatuses = allocated.containers
		if allocated != actuated {
			status.InitContainerStatuses = containerStatuses(p.allocated.InitContainers, p.actuated.InitContainers)
			status.ContainerStatuses = containerStatuses(p.allocated.Containers, p.actuated.Containers)
		}
		if k.minor() >= 36 {
			// Both include the overhead, as in upstream's generateAPIPodStatus.
			status.AllocatedResources = allocated.resources.Requests
			status.Resources = &actuated.resources
		}
	})
}

func containerStatuses(allocated, actuated []v1.Container) []v1.ContainerStatus {
	var statuses []v1.ContainerStatus
	for i := range allocated {
		status := v1.ContainerStatus{Name: allocated[i].Name, AllocatedResources: allocated[i].Resources.Requests}
		if i < len(actuated) {
			status.Resources = &actuated[i].Resources
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (k *kubelet) reportRejection(pod *v1.Pod, verdict lifecycle.PodAdmitResult) {
	report := func() {
		k.reportEnd(pod, func(status *v1.PodStatus) {
			status.Phase = v1.PodFailed
			status.Reason = verdict.Reason
			status.Message = trace.RejectionPrefix + verdict.Message
		})
	}
	if k.engine.Elapsed() < k.startedAt+firstHousekeeping {
		k.engine.At(k.registeredAt+statusSyncPeriod, report)
	} else {
		report()
	}
}

// reportEnd writes a terminal status, and completes the pod's deletion if one was asked for.
func (k *kubelet) reportEnd(pod *v1.Pod, setStatus func(*v1.PodStatus)) {
	k.statusWrites.Send(k.whileUp(func() {
		k.api.UpdatePodStatus(pod, func(status *v1.PodStatus) {
			status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady })
			status.StartTime = cmp.Or(status.StartTime, new(k.api.Now()))
			setStatus(status)
		})
		if current := k.api.Pods.Current(pod); current != nil && current.DeletionTimestamp != nil {
			k.statusWrites.Send(k.whileUp(func() { k.api.DeletePod(pod, nil) }))
		}
	}))
}
