package kubelet

import (
	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// reportedSize is the resources that a pod's status shows while no resize is under way.
// The replicas of one template share it, to save memory.
type reportedSize struct {
	resources                  v1.ResourceRequirements
	containers, initContainers []v1.ContainerStatus
}

func (f *Fleet) reportedSizeOf(spec *v1.PodSpec) *reportedSize {
	id := apiserver.IDOf(spec)
	if f.sizes[id] == nil {
		requests := resourcehelper.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
		f.sizes[id] = &reportedSize{
			resources:      v1.ResourceRequirements{Requests: requests},
			containers:     containerStatuses(spec.Containers, spec.Containers),
			initContainers: containerStatuses(spec.InitContainers, spec.InitContainers),
		}
	}
	return f.sizes[id]
}
