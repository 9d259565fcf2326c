package admission

// Kubelets of different releases count the same neighbour differently:
//
//	up to 1.35  a resize container by container; overhead once
//	1.36        the same, but overhead twice in each resource that the pod requests at pod level
//	1.37        a resize for the pod as a whole; overhead twice
//	from 1.38   as 1.37, but overhead once
//
// The double count is kubernetes/kubernetes#139627. A kubelet writes request
// plus overhead into the pod's status, and adds overhead again when it reads
// that back. A test in simulator/internal/release checks this against each release's own code.

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// accounting is one way of counting a neighbour. The zero value is that of 1.38.
type accounting uint8

const (
	// overheadTwice adds the overhead to a status that has it already.
	overheadTwice accounting = 1 << iota
	// byContainer counts a resize for each container, not for the pod as a whole.
	byContainer
	// accountings is the number of combinations.
	accountings
)

var (
	overheadTwiceSince = version.MajorMinor(1, 36)
	wholePodSince      = version.MajorMinor(1, 37)
	overheadFixedSince = version.MajorMinor(1, 38)
)

// CountsOverheadTwice reports whether a kubelet of this version counts the
// overhead of any neighbour twice. A version that is unreadable or v0.0.0, as
// in builds from source, is taken to be the one that this package is built on.
func CountsOverheadTwice(kubeletVersion string) bool {
	kubelet := versionOf(kubeletVersion)
	return kubelet.AtLeast(overheadTwiceSince) && kubelet.LessThan(overheadFixedSince)
}

// HasFix reports whether a kubelet has a fix that came in these releases: one
// for each branch that got it. Every later branch has it too.
func HasFix(kubeletVersion string, releases []string) bool {
	kubelet := versionOf(kubeletVersion)
	later := len(releases) > 0
	for _, text := range releases {
		release := versionOf(text)
		if kubelet.Minor() == release.Minor() {
			return kubelet.AtLeast(release)
		}
		later = later && kubelet.Minor() > release.Minor()
	}
	return later
}

func accountingOf(kubelet *version.Version, countsTwice bool) (a accounting) {
	if countsTwice {
		a |= overheadTwice
	}
	if kubelet.LessThan(wholePodSince) {
		a |= byContainer
	}
	return a
}

// neighbourCost is the largest of what the pod wants, was allocated and has
// actuated, once its kubelet has written its status. A resize that is only
// deferred counts in full, because the kubelet grants it as soon as room is
// freed, ahead of any pod bound to that room.
func (a accounting) neighbourCost(stored *v1.Pod, request v1.ResourceList) resources {
	pod := *stored
	refused := resizeRefused(stored)
	status := &pod.Status
	if !refused {
		status.Conditions = nil
	}
	allocated := status.AllocatedResources
	actuated := requestsIn(status.Resources)
	if a&overheadTwice == 0 {
		allocated = without(allocated, pod.Spec.Overhead)
		actuated = without(actuated, pod.Spec.Overhead)
	} else if !refused && len(pod.Spec.Overhead) > 0 {
		allocated = quota.Max(allocated, request)
		actuated = quota.Max(actuated, nil)
	}
	status.AllocatedResources = allocated
	if actuated != nil {
		status.Resources = &v1.ResourceRequirements{Requests: actuated}
	}
	if a&byContainer != 0 {
		growToStatus(&pod, refused)
	}
	return podResources(resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: a&byContainer == 0,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
}

// growToStatus gives each container, and the pod level, the largest of its three sizes.
func growToStatus(pod *v1.Pod, refused bool) {
	largest := func(wanted, allocated v1.ResourceList, actuated *v1.ResourceRequirements) v1.ResourceList {
		if actuated == nil {
			return wanted
		}
		if refused {
			wanted = nil
		}
		return quota.Max(quota.Max(allocated, actuated.Requests), wanted)
	}
	spec := &pod.Spec
	status := &pod.Status
	spec.Containers = slices.Clone(spec.Containers)
	spec.InitContainers = slices.Clone(spec.InitContainers)
	statuses := slices.Concat(status.ContainerStatuses, status.InitContainerStatuses)
	for c, kind := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
		s, found := podutil.GetContainerStatus(statuses, c.Name)
		switch {
		case found && (kind == podutil.Containers || podutil.IsRestartableInitContainer(c)):
			c.Resources.Requests = largest(c.Resources.Requests, s.AllocatedResources, s.Resources)
		case found && refused:
			c.Resources.Requests = s.AllocatedResources
		}
	}
	if wanted := requestsIn(spec.Resources); wanted != nil {
		sizes := largest(wanted, status.AllocatedResources, status.Resources)
		spec.Resources = &v1.ResourceRequirements{Requests: quota.Mask(sizes, quota.ResourceNames(wanted))}
	}
}

func requestsIn(requirements *v1.ResourceRequirements) v1.ResourceList {
	if requirements == nil {
		return nil
	}
	return requirements.Requests
}

func without(reported, overhead v1.ResourceList) v1.ResourceList {
	if reported == nil {
		return nil
	}
	return quota.Mask(quota.SubtractWithNonNegativeResult(reported, overhead), quota.ResourceNames(reported))
}

// costsItsRequest reports whether every kubelet counts the pod at just what its
// spec asks for. That is so for most pods: those without overhead or a resize.
func costsItsRequest(pod *v1.Pod, request v1.ResourceList) bool {
	spec := &pod.Spec
	status := &pod.Status
	if len(spec.Overhead) > 0 || resizeRefused(pod) {
		return false
	}
	return isAbsentOr(status.AllocatedResources, request) &&
		isAbsentOr(requestsIn(status.Resources), request) &&
		reportTheirSpec(spec.Containers, status.ContainerStatuses) &&
		reportTheirSpec(spec.InitContainers, status.InitContainerStatuses)
}

// reportTheirSpec reports whether each status shows the requests of its container, or none.
func reportTheirSpec(containers []v1.Container, statuses []v1.ContainerStatus) bool {
	for i := range statuses {
		status := &statuses[i]
		if i >= len(containers) || status.Name != containers[i].Name {
			return false
		}
		wanted := containers[i].Resources.Requests
		if !isAbsentOr(status.AllocatedResources, wanted) || !isAbsentOr(requestsIn(status.Resources), wanted) {
			return false
		}
	}
	return true
}

func isAbsentOr(reported, wanted v1.ResourceList) bool {
	return reported == nil || maps.EqualFunc(reported, wanted, resource.Quantity.Equal)
}

// resizeRefused reports whether the kubelet found the current spec infeasible.
// Upstream's helper also trusts a verdict on an earlier spec.
func resizeRefused(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodResizePending && c.Reason == v1.PodReasonInfeasible &&
			(c.ObservedGeneration == 0 || c.ObservedGeneration >= pod.Generation)
	})
}
