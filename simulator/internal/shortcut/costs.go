package shortcut

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// costs holds upstream's cost of each spec. It is nil where a status could change it.
type costs map[apiserver.SpecID]*framework.PodInfo

func (c costs) of(pod *v1.Pod) *framework.PodInfo {
	if !apiserver.CostsItsSpec(pod) {
		return nil
	}
	id := apiserver.IDOf(&pod.Spec)
	costed, known := c[id]
	if !known {
		if !lacksARequest(pod) {
			costed = &framework.PodInfo{Pod: pod}
			costed.CalculateResource() // it keeps the result
			costed.Pod = nil
		}
		c[id] = costed
	}
	return costed
}

// lacksARequest is true of a pod for which scoring makes one up, but only until there is a status.
func lacksARequest(pod *v1.Pod) bool {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if container.Resources.Requests.Cpu().IsZero() || container.Resources.Requests.Memory().IsZero() {
			return true
		}
	}
	return false
}

// infoOf is for a pod with no affinity to others.
func (c costs) infoOf(pod *v1.Pod) (info framework.PodInfo) {
	if costed := c.of(pod); costed != nil {
		info = *costed
	}
	info.Pod = pod
	return info
}

// differInStatus is true of two versions of a pod that have one spec, one cost and the same labels.
func (c costs) differInStatus(old, pod *v1.Pod) bool {
	costed := c.of(pod)
	return costed != nil && costed == c.of(old) && old.Spec.NodeName == pod.Spec.NodeName && maps.Equal(old.Labels, pod.Labels)
}

// countAlike is true of two versions of a pod that no filter or score can tell apart.
func (c costs) countAlike(old, pod *v1.Pod) bool {
	return old.DeletionTimestamp == pod.DeletionTimestamp && c.differInStatus(old, pod)
}
