package shortcut

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// costs holds the requests that upstream computed for each spec. An entry is nil if a pod's status could change them.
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

// lacksARequest reports whether a container has no CPU or no memory request. Scoring makes one up for it, but
// only until the pod has a status.
func lacksARequest(pod *v1.Pod) bool {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if container.Resources.Requests.Cpu().IsZero() || container.Resources.Requests.Memory().IsZero() {
			return true
		}
	}
	return false
}

// infoOf returns a pod's PodInfo, with its requests filled in if they are known. The pod must have no affinity
// to other pods.
func (c costs) infoOf(pod *v1.Pod) (info framework.PodInfo) {
	if costed := c.of(pod); costed != nil {
		info = *costed
	}
	info.Pod = pod
	return info
}

// differInStatus reports whether two versions of a pod have the same spec, cost, node and labels.
func (c costs) differInStatus(old, pod *v1.Pod) bool {
	costed := c.of(pod)
	return costed != nil && costed == c.of(old) && old.Spec.NodeName == pod.Spec.NodeName && maps.Equal(old.Labels, pod.Labels)
}

// countAlike reports whether no filter or score can tell two versions of a pod apart.
func (c costs) countAlike(old, pod *v1.Pod) bool {
	return old.DeletionTimestamp == pod.DeletionTimestamp && c.differInStatus(old, pod)
}
