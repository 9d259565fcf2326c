// Package release makes the simulator's upstream code, which is that of 1.37,
// count a pod as another release of Kubernetes does.
//
// It belongs to the judge, and so shares nothing with pkg/admission.
// The test here checks both against each release's own code.
package release

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Minor is the minor version of a Kubernetes release, such as 36 for 1.36.
type Minor uint

// BuiltOn is the release whose code the simulator runs.
const BuiltOn Minor = 37

// Of returns a kubelet's minor version. A version that says nothing, as in a build from source, is taken to be BuiltOn.
func Of(kubeletVersion string) Minor {
	if v, err := version.ParseGeneric(kubeletVersion); err == nil && v.Major() == 1 {
		return Minor(v.Minor())
	}
	return BuiltOn
}

// Restate rewrites a pod, so that the 1.37 code in the simulator counts it as this release would.
func (m Minor) Restate(pod *v1.Pod) *v1.Pod {
	status := &pod.Status
	switch {
	case m > BuiltOn && len(pod.Spec.Overhead) > 0 && status.Resources != nil:
		// Later releases take the overhead out of the status before they add it.
		restated := *pod
		restated.Status.AllocatedResources = minus(status.AllocatedResources, pod.Spec.Overhead)
		restated.Status.Resources = &v1.ResourceRequirements{Requests: minus(status.Resources.Requests, pod.Spec.Overhead)}
		return &restated
	case m < BuiltOn && len(status.ContainerStatuses) > 0:
		return m.withStatusInSpec(pod)
	default:
		return pod
	}
}

// WithoutLaterFields hides what admission reads only from 1.33: the ports of sidecars, and supplementalGroupsPolicy.
func (m Minor) WithoutLaterFields(pod *v1.Pod) *v1.Pod {
	if m >= 33 || len(pod.Spec.InitContainers) == 0 && pod.Spec.SecurityContext == nil {
		return pod
	}
	older := *pod
	older.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	older.Spec.SecurityContext = nil
	for i := range older.Spec.InitContainers {
		older.Spec.InitContainers[i].Ports = nil
	}
	return &older
}

func minus(list, overhead v1.ResourceList) v1.ResourceList {
	left := list.DeepCopy()
	for name, quantity := range left {
		quantity.Sub(overhead[name])
		left[name] = quantity
	}
	return left
}

// withStatusInSpec is for earlier releases, which read the status container by
// container, and at pod level only from 1.36 and for what is requested there.
func (m Minor) withStatusInSpec(pod *v1.Pod) *v1.Pod {
	infeasible := resourcehelper.IsPodResizeInfeasible(pod)
	effective := func(wanted, allocated, actuated v1.ResourceList) v1.ResourceList {
		sizes := []v1.ResourceList{allocated, actuated, wanted}
		result := v1.ResourceList{}
		if infeasible {
			sizes = sizes[:2]
		}
		for _, size := range sizes {
			for name, quantity := range size {
				result[name] = slices.MaxFunc([]resource.Quantity{result[name], quantity}, func(a, b resource.Quantity) int { return a.Cmp(b) })
			}
		}
		return result
	}
	restate := func(containers []v1.Container, statuses []v1.ContainerStatus, mustRestart bool) []v1.Container {
		containers = slices.Clone(containers)
		for _, s := range statuses {
			i := slices.IndexFunc(containers, func(c v1.Container) bool { return c.Name == s.Name })
			if i >= 0 && s.Resources != nil && (!mustRestart || containers[i].RestartPolicy != nil && *containers[i].RestartPolicy == v1.ContainerRestartPolicyAlways) {
				containers[i].Resources.Requests = effective(containers[i].Resources.Requests, s.AllocatedResources, s.Resources.Requests)
			}
		}
		return containers
	}
	restated := *pod
	status := &pod.Status
	restated.Spec.Containers = restate(pod.Spec.Containers, status.ContainerStatuses, false)
	restated.Spec.InitContainers = restate(pod.Spec.InitContainers, status.InitContainerStatuses, true)
	if m == 36 && pod.Spec.Resources != nil && status.Resources != nil {
		sizes := effective(pod.Spec.Resources.Requests, status.AllocatedResources, status.Resources.Requests)
		restated.Spec.Resources = pod.Spec.Resources.DeepCopy()
		for name := range pod.Spec.Resources.Requests {
			restated.Spec.Resources.Requests[name] = sizes[name]
		}
	}
	restated.Status.ContainerStatuses = nil
	restated.Status.InitContainerStatuses = nil
	restated.Status.AllocatedResources = nil
	restated.Status.Resources = nil
	restated.Status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c v1.PodCondition) bool { return c.Type == v1.PodResizePending })
	return &restated
}
