package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// Aligned is what the CPU, memory and device managers would hand a pod, container
// by container. It is immutable, and nil for a pod that they leave alone.
type Aligned struct{ containers []alignedContainer }

type alignedContainer struct {
	// amounts counts CPU in whole cores. It is sorted by name.
	amounts []scalar
	// exits marks an init container, whose share the later ones may reuse.
	exits bool
}

// AlignedOf reads a pod. Devices are aligned for any pod, and CPUs and memory
// only for a Guaranteed one without pod-level resources.
func AlignedOf(pod *v1.Pod) *Aligned {
	guaranteed := v1qos.GetPodQOS(pod) == v1.PodQOSGuaranteed && !resourcehelper.IsPodLevelResourcesSet(pod)
	var containers []alignedContainer
	for container, kind := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		amounts := alignedAmounts(container, guaranteed)
		if len(amounts) == 0 {
			continue
		}
		exits := kind == podutil.InitContainers && !podutil.IsRestartableInitContainer(container)
		containers = append(containers, alignedContainer{amounts: amounts, exits: exits})
	}
	if containers == nil {
		return nil
	}
	return &Aligned{containers: containers}
}

// alignedAmounts returns what the managers would hand one container, sorted by name.
func alignedAmounts(container *v1.Container, guaranteed bool) []scalar {
	var amounts []scalar
	for name, quantity := range container.Resources.Requests {
		wholeCPUs := name == v1.ResourceCPU && quantity.MilliValue()%1000 == 0
		exclusive := wholeCPUs || name == v1.ResourceMemory || v1helper.IsHugePageResourceName(name)
		if quantity.Sign() > 0 && (guaranteed && exclusive || IsDevice(name)) {
			amounts = append(amounts, scalar{name: name, amount: quantity.Value()})
		}
	}
	slices.SortFunc(amounts, func(a, b scalar) int { return strings.Compare(string(a.name), string(b.name)) })
	return amounts
}

func (c alignedContainer) amount(name v1.ResourceName) int64 {
	amount, _ := (&resources{scalars: c.amounts}).scalar(name)
	return amount
}

func (c alignedContainer) cpus() int64 { return c.amount(v1.ResourceCPU) }

// Total returns the most of a resource that the pod holds at once.
func (a *Aligned) Total(name v1.ResourceName) (peak int64) {
	if a == nil {
		return 0
	}
	var lasting int64
	for _, container := range a.containers {
		peak = max(peak, lasting+container.amount(name))
		if !container.exits {
			lasting += container.amount(name)
		}
	}
	return peak
}

// lasting leaves out init containers, as the kubelet's reports to exporters do.
func (a *Aligned) lasting(name v1.ResourceName) (total int64) {
	for _, container := range a.containers {
		if !container.exits {
			total += container.amount(name)
		}
	}
	return total
}

func (a *Aligned) takesCPUs() bool { return a.Total(v1.ResourceCPU) > 0 }

// asOne is the pod as a topology manager of pod scope sees it.
func (a *Aligned) asOne() alignedContainer {
	totals := map[v1.ResourceName]int64{}
	for _, container := range a.containers {
		for _, s := range container.amounts {
			totals[s.name] = a.Total(s.name)
		}
	}
	var one alignedContainer
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		one.amounts = append(one.amounts, scalar{name: name, amount: totals[name]})
	}
	return one
}

func (a *Aligned) equal(other *Aligned) bool {
	return slices.EqualFunc(a.containers, other.containers, func(a, b alignedContainer) bool {
		return a.exits == b.exits && slices.Equal(a.amounts, b.amounts)
	})
}

func (a *Aligned) shape() string {
	if a == nil {
		return ""
	}
	return fmt.Sprint(a.containers)
}
