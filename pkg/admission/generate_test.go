package admission_test

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"pgregory.net/rapid"
)

const (
	gpu       v1.ResourceName = "example.com/gpu"
	hugepages v1.ResourceName = "hugepages-2Mi"
)

var (
	containerResources = []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, hugepages, gpu}
	podLevelResources  = []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}
)

// drawAmounts uses small whole numbers, so that exact fits are common.
func drawAmounts(t *rapid.T, names []v1.ResourceName, low, high int64) v1.ResourceList {
	list := v1.ResourceList{}
	for _, name := range names {
		if !rapid.Bool().Draw(t, "has "+string(name)) {
			continue
		}
		amount := rapid.Int64Range(low, high).Draw(t, string(name))
		if name == v1.ResourceCPU {
			list[name] = *resource.NewMilliQuantity(50*amount, resource.DecimalSI)
		} else {
			list[name] = *resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
	return list
}

func sometimes(t *rapid.T, label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }

func drawNode(t *rapid.T) *v1.Node {
	node := &v1.Node{}
	node.Status.NodeInfo.KubeletVersion = "v1.37.2" // simulator/internal/release covers the others
	node.Status.Allocatable = v1.ResourceList{
		v1.ResourcePods:             *resource.NewQuantity(8-rapid.Int64Range(0, 6).Draw(t, "pods"), resource.DecimalSI),
		v1.ResourceCPU:              *resource.NewMilliQuantity(50*rapid.Int64Range(8, 24).Draw(t, "cpu"), resource.DecimalSI),
		v1.ResourceMemory:           *resource.NewQuantity(rapid.Int64Range(8, 24).Draw(t, "memory"), resource.DecimalSI),
		v1.ResourceEphemeralStorage: *resource.NewQuantity(rapid.Int64Range(4, 16).Draw(t, "storage"), resource.DecimalSI),
	}
	for _, name := range []v1.ResourceName{hugepages, gpu} {
		if !sometimes(t, "lacks "+string(name)) {
			node.Status.Allocatable[name] = *resource.NewQuantity(12-rapid.Int64Range(0, 12).Draw(t, string(name)), resource.DecimalSI)
		}
	}
	return node
}

func drawContainer(t *rapid.T, name string) v1.Container {
	container := v1.Container{Name: name}
	container.Resources.Requests = drawAmounts(t, containerResources, 0, 3)
	if sometimes(t, "has a host port") {
		container.Ports = []v1.ContainerPort{{
			HostPort: rapid.Int32Range(80, 81).Draw(t, "port"),
			HostIP:   rapid.SampledFrom([]string{"", "0.0.0.0", "127.0.0.1", "127.0.0.2"}).Draw(t, "ip"),
			Protocol: rapid.SampledFrom([]v1.Protocol{"", v1.ProtocolTCP, v1.ProtocolUDP}).Draw(t, "protocol"),
		}}
	}
	return container
}

func drawPod(t *rapid.T) *v1.Pod {
	pod := &v1.Pod{}
	for i := range rapid.IntRange(1, 2).Draw(t, "containers") {
		pod.Spec.Containers = append(pod.Spec.Containers, drawContainer(t, fmt.Sprint("main-", i)))
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "init containers") {
		container := drawContainer(t, fmt.Sprint("init-", i))
		if rapid.Bool().Draw(t, "sidecar") {
			container.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
	if sometimes(t, "has pod-level resources") {
		pod.Spec.Resources = &v1.ResourceRequirements{Requests: drawAmounts(t, podLevelResources, 1, 8)}
	}
	if rapid.Bool().Draw(t, "has overhead") {
		pod.Spec.Overhead = drawAmounts(t, podLevelResources, 1, 2)
	}
	return pod
}

// neighbour is one pod as the API shows it, and as its kubelet will count it.
type neighbour struct{ inAPI, inKubelet *v1.Pod }

func drawNeighbour(t *rapid.T) neighbour {
	pod := drawPod(t)
	resized := pod.DeepCopy()
	resized.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(50*rapid.Int64Range(1, 8).Draw(t, "new cpu"), resource.DecimalSI)
	switch rapid.SampledFrom([]string{"no status yet", "running", "resizing", "infeasible resize"}).Draw(t, "state") {
	case "no status yet":
		return neighbour{inAPI: pod, inKubelet: withStatus(pod, pod)}
	case "running":
		running := withStatus(pod, pod)
		return neighbour{inAPI: running, inKubelet: running}
	case "resizing":
		resizing := withStatus(resized, pod)
		return neighbour{inAPI: resizing, inKubelet: resizing}
	default:
		// The kubelet counts the spec that it granted, not the one asked for.
		running := withStatus(pod, pod)
		running.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: v1.PodReasonInfeasible}}
		resized.Status = running.Status
		return neighbour{inAPI: resized, inKubelet: running}
	}
}

// withStatus returns the allocated pod with the status that its kubelet writes.
func withStatus(allocated, actuated *v1.Pod) *v1.Pod {
	statuses := func(allocated, actuated []v1.Container) (statuses []v1.ContainerStatus) {
		for i, c := range allocated {
			statuses = append(statuses, v1.ContainerStatus{Name: c.Name, AllocatedResources: c.Resources.Requests, Resources: &actuated[i].Resources})
		}
		return statuses
	}
	pod := allocated.DeepCopy()
	pod.Status.ContainerStatuses = statuses(allocated.Spec.Containers, actuated.Spec.Containers)
	pod.Status.InitContainerStatuses = statuses(allocated.Spec.InitContainers, actuated.Spec.InitContainers)
	pod.Status.AllocatedResources = resourcehelper.PodRequests(allocated, resourcehelper.PodResourcesOptions{})
	pod.Status.Resources = &v1.ResourceRequirements{Requests: resourcehelper.PodRequests(actuated, resourcehelper.PodResourcesOptions{})}
	return pod
}
