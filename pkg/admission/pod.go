package admission

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Pod is what admission needs to know of a pod. It is immutable.
type Pod struct {
	// request is what the pod asks for when it arrives. It comes from the spec.
	request resources
	// current is what the pod costs as a neighbour, given the status it has now.
	current resources
	// overhead is nil for a pod without RuntimeClass overhead.
	overhead *overheadCost
	ports    []hostPort
	// claimable lists extended resources that a ResourceClaim can supply.
	claimable []v1.ResourceName
}

// overheadCost describes a pod with request R and overhead O. Kubelets from
// 1.36 write R+O into the pod's status and add O again when they read it back,
// so it costs R+O until its first status and R+2O afterwards
// (kubernetes/kubernetes#139627).
type overheadCost struct {
	amount  resources
	settled resources
}

// NewPod costs a pod as the API server stores it.
func NewPod(pod *v1.Pod) *Pod {
	spec := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	p := &Pod{request: podResources(spec), ports: hostPortsOf(pod)}
	p.current = p.request
	if hasResourceStatus(pod) && !reportsItsRequest(pod, spec) {
		p.current = neighbourCost(pod)
	}
	if len(pod.Spec.Overhead) > 0 {
		p.overhead = &overheadCost{amount: newResources(pod.Spec.Overhead), settled: p.current}
		if !resizeRefused(pod) {
			settled := neighbourCost(withReportedResources(pod, spec))
			p.overhead.settled.merge(&settled, greater)
		}
	}
	return p
}

// Room returns a stand-in that takes these resources, and no pod slot unless they name one.
func Room(list v1.ResourceList) *Pod {
	room := newResources(list)
	return &Pod{request: room, current: room}
}

// RoomOf is Room for one resource, in the units of the kubelet's message.
func RoomOf(name v1.ResourceName, amount int64) *Pod {
	room := only(name, amount)
	return &Pod{request: room, current: room}
}

// WithClaimable returns the pod with the extended resources marked that a
// DeviceClass can supply. A node with none of its own leaves those to the
// scheduler's DynamicResources plugin, and so does its kubelet.
func (p *Pod) WithClaimable(hasDeviceClass func(v1.ResourceName) bool) *Pod {
	marked := *p
	marked.claimable = nil
	for _, s := range p.request.scalars {
		if hasDeviceClass(s.name) {
			marked.claimable = append(marked.claimable, s.name)
		}
	}
	return &marked
}

// Shape is equal for two pods exactly when they ask a kubelet for the same.
func (p *Pod) Shape() string {
	shape := p.cost(true).appendTo(p.request.appendTo(nil))
	if len(p.ports) > 0 {
		shape = fmt.Append(shape, p.ports)
	}
	return string(shape)
}

// Size returns the CPU and memory that the pod asks for.
func (p *Pod) Size() (milliCPU, memory int64) {
	return p.request.core[slotCPU], p.request.core[slotMemory]
}

// AtLeast returns the pod, costing no less of anything than the other.
func (p *Pod) AtLeast(other *Pod) *Pod {
	larger := *p
	larger.request.merge(&other.request, greater)
	larger.current.merge(&other.current, greater)
	if p.overhead != nil {
		larger.overhead = new(*p.overhead)
		larger.overhead.settled.merge(other.cost(true), greater)
	}
	return &larger
}

// HasOverhead reports whether the pod has RuntimeClass overhead.
func (p *Pod) HasOverhead() bool { return p.overhead != nil }

// IsPlain reports whether the pod has no overhead, host ports or scalar
// resources, which are what a scheduler can count differently from a kubelet.
func (p *Pod) IsPlain() bool { return p.overhead == nil && len(p.ports)+len(p.request.scalars) == 0 }

// CostsLessThan reports whether p needs less than old of any resource.
func (p *Pod) CostsLessThan(old *Pod) bool {
	was, is := old.cost(true), p.cost(true)
	for i := range was.len() {
		if key := was.key(i); is.get(key) < was.get(key) {
			return true
		}
	}
	return false
}

// cost is what the pod takes from a node once it has arrived.
func (p *Pod) cost(overheadTwice bool) *resources {
	if overheadTwice && p.overhead != nil {
		return &p.overhead.settled
	}
	return &p.current
}

func podResources(requests v1.ResourceList) resources {
	r := newResources(requests)
	r.core[slotPods] = 1
	return r
}

func hasResourceStatus(pod *v1.Pod) bool {
	s := &pod.Status
	return s.Resources != nil || len(s.ContainerStatuses) > 0 || len(s.InitContainerStatuses) > 0 || resizeRefused(pod)
}

// reportsItsRequest is true of most running pods, and spares costing them twice.
func reportsItsRequest(pod *v1.Pod, request v1.ResourceList) bool {
	s := &pod.Status
	return len(pod.Spec.Overhead) == 0 && pod.Spec.Resources == nil && s.Resources != nil && len(request) > 0 &&
		maps.EqualFunc(s.AllocatedResources, request, resource.Quantity.Equal) && maps.EqualFunc(s.Resources.Requests, request, resource.Quantity.Equal)
}

// neighbourCost is the largest of what the pod wants, was allocated and has
// actuated. A resize that is only deferred counts in full, because the kubelet
// grants it as soon as room is freed, ahead of any pod bound to that room.
func neighbourCost(pod *v1.Pod) resources {
	if resourcehelper.IsPodResizeInfeasible(pod) && !resizeRefused(pod) {
		retried := *pod
		retried.Status.Conditions = nil
		pod = &retried
	}
	return podResources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
}

// resizeRefused reports whether the kubelet found the current spec infeasible.
// Upstream's helper also trusts a verdict on an earlier spec.
func resizeRefused(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodResizePending && c.Reason == v1.PodReasonInfeasible &&
			(c.ObservedGeneration == 0 || c.ObservedGeneration >= pod.Generation)
	})
}

// withReportedResources returns the pod with the status its kubelet will write.
// Costing that with upstream's helper follows upstream if the sum is corrected.
func withReportedResources(pod *v1.Pod, requests v1.ResourceList) *v1.Pod {
	reported := *pod
	reported.Status = v1.PodStatus{
		AllocatedResources: requests,
		Resources:          &v1.ResourceRequirements{Requests: requests},
	}
	return &reported
}
