package kubelet

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

type specCost struct {
	resources v1.ResourceRequirements
	amount    framework.Resource
	// isSimple says that it has no host port and no scalar resource.
	isSimple bool
	// These are the statuses while no resize is under way, which replicas share.
	containers, initContainers []v1.ContainerStatus
}

func (f *Fleet) costOf(spec *v1.PodSpec) *specCost {
	id := apiserver.IDOf(spec)
	if f.costs[id] == nil || f.Plain {
		pod := &v1.Pod{Spec: *spec}
		cost := &specCost{containers: containerStatuses(spec.Containers, spec.Containers), initContainers: containerStatuses(spec.InitContainers, spec.InitContainers)}
		cost.resources.Requests = resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		cost.amount.Add(cost.resources.Requests)
		cost.isSimple = len(cost.amount.ScalarResources)+len(schedutil.GetHostPorts(pod)) == 0
		f.costs[id] = cost
	}
	return f.costs[id]
}

// simpleCostOf is nil for a pod that upstream must cost.
func (f *Fleet) simpleCostOf(pod *v1.Pod) *specCost {
	if cost := f.costOf(&pod.Spec); cost.isSimple && apiserver.CostsItsSpec(pod) {
		return cost
	}
	return nil
}

// addCosted adds pods, which are in the order of admission, as the handler would.
func (k *kubelet) addCosted(info *framework.NodeInfo, pods []*v1.Pod) {
	info.Pods = slices.Grow(info.Pods, len(pods))
	for i, pod := range pods {
		if i >= len(k.pods) || k.pods[i].latest != pod || k.pods[i].simpleCost == nil {
			info.AddPod(pod)
			continue
		}
		amount := &k.pods[i].simpleCost.amount
		info.Requested.MilliCPU += amount.MilliCPU
		info.Requested.Memory += amount.Memory
		info.Requested.EphemeralStorage += amount.EphemeralStorage
		info.Pods = append(info.Pods, nil) // only their number is read
	}
}
