package kubelet

// Upstream costs every pod on the node again for each admission. Most cost just their spec, which is costed once.

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/trace"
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
		if cost := k.simpleCostAt(i, pod); cost == nil {
			info.AddPod(pod)
		} else {
			cost.addTo(info.Requested)
			info.Pods = append(info.Pods, nil) // only their number is read
		}
	}
}

func (k *kubelet) simpleCostAt(i int, pod *v1.Pod) *specCost {
	if i < len(k.pods) && k.pods[i].latest == pod {
		return k.pods[i].simpleCost
	}
	return nil
}

func (c *specCost) addTo(sum *framework.Resource) {
	sum.MilliCPU += c.amount.MilliCPU
	sum.Memory += c.amount.Memory
	sum.EphemeralStorage += c.amount.EphemeralStorage
}

// fitsWithRoomToSpare is true only where room is all that upstream's predicate handler
// could ask about, and the sums leave some. Every rejection is still the handler's.
func (k *kubelet) fitsWithRoomToSpare(pod *v1.Pod, others []*v1.Pod) bool {
	spec, cost := &pod.Spec, k.simpleCostOf(pod)
	_, namesOS := pod.Labels[v1.LabelOSStable]
	asksMore := len(spec.NodeSelector) > 0 || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil || spec.OS != nil || namesOS ||
		spec.SecurityContext != nil && spec.SecurityContext.SupplementalGroupsPolicy != nil
	evicts := slices.ContainsFunc(k.node.Spec.Taints, func(t v1.Taint) bool { return t.Effect == v1.TaintEffectNoExecute })
	if cost == nil || asksMore || evicts || spec.NodeName != k.node.Name || k.lacks(trace.NodeInfo) {
		return false
	}
	sum := cost.amount
	for i, other := range others {
		if cost = k.simpleCostAt(i, other); cost == nil {
			return false
		}
		cost.addTo(&sum)
	}
	if k.sized != k.node {
		k.sized, k.allocatable = k.node, *framework.NewResource(k.node.Status.Allocatable)
	}
	return len(others) < k.allocatable.AllowedPodNumber && sum.MilliCPU < k.allocatable.MilliCPU && sum.Memory < k.allocatable.Memory && sum.EphemeralStorage <= k.allocatable.EphemeralStorage
}
