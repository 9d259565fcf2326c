package kubelet

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	cmadmission "k8s.io/kubernetes/pkg/kubelet/cm/admission"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/preadmit/preadmit/internal/cpumanagers"
	"github.com/preadmit/preadmit/simulator/trace"
)

// devicePlugin is a model: upstream's device manager needs gRPC plugins, and picks devices in map order.
type devicePlugin struct {
	count  resource.Quantity
	health trace.DeviceHealth
}

func (k *kubelet) startManagers() {
	machine := k.behaviour.Machine
	for _, name := range machine.DevicePlugins {
		k.device(name)
	}
	if machine.Zones == 0 {
		return
	}
	aligned := v1.ResourceList{}
	for name, amount := range k.node.Status.Allocatable {
		if k.devices[name] != nil || machine.StaticMemory && (name == v1.ResourceMemory || v1helper.IsHugePageResourceName(name)) {
			aligned[name] = amount
		}
	}
	var err error
	k.cpus, err = cpumanagers.New(cpumanagers.Config{
		Zones:         machine.Zones,
		Cores:         machine.Cores,
		Threads:       machine.Threads,
		FullPCPUsOnly: machine.FullPCPUsOnly,
		Scope:         machine.TopologyScope,
		Shared:        aligned,
		ReservedCPUs:  machine.Zones*machine.Cores*machine.Threads - int(k.node.Status.Allocatable.Cpu().MilliValue()/1000),
	})
	k.engine.Fail(err)
	if err == nil && machine.TopologyReport != nil {
		k.writeTopology()
	}
}

func (k *kubelet) device(name v1.ResourceName) *devicePlugin {
	if k.devices == nil {
		k.devices = map[v1.ResourceName]*devicePlugin{}
	}
	if k.devices[name] == nil {
		k.devices[name] = &devicePlugin{k.node.Status.Allocatable[name], trace.Healthy}
	}
	return k.devices[name]
}

// deviceManager is the device manager's admit handler. It passes a pod whose containers still run with their devices.
func (k *kubelet) deviceManager(attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	if len(k.devices) == 0 || attrs.Pod.Status.Phase == v1.PodRunning {
		return admit()
	}
	for _, name := range slices.Sorted(maps.Keys(k.devices)) {
		plugin := k.devices[name]
		wanted := requestOf(attrs.Pod, name)
		free := plugin.count.Value()
		for _, other := range attrs.OtherPods {
			free -= requestOf(other, name)
		}
		switch {
		case wanted == 0:
		case plugin.health == trace.Unhealthy:
			return cmadmission.GetPodAdmitResult(fmt.Errorf("no healthy devices present; cannot allocate unhealthy devices %s", name))
		case wanted > free && k.behaviour.Machine.TopologyScope == "": // or else the topology manager fails first
			return cmadmission.GetPodAdmitResult(fmt.Errorf("requested number of devices unavailable for %s. Requested: %d, Available: %d", name, wanted, max(free, 0)))
		case plugin.health == trace.Failing:
			return cmadmission.GetPodAdmitResult(errors.New("rpc error: code = Unknown desc = the device plugin failed"))
		}
	}
	return admit()
}

func requestOf(pod *v1.Pod, name v1.ResourceName) int64 {
	request := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
	return request.Value()
}

func (k *kubelet) reportDevices() {
	k.api.UpdateNode(k.node, func(node *v1.Node) {
		for name, plugin := range k.devices {
			node.Status.Allocatable[name] = plugin.count
			if plugin.health == trace.Unhealthy {
				node.Status.Allocatable[name] = resource.Quantity{}
			}
		}
	})
}

func (k *kubelet) cpuManager(attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	if k.cpus == nil || attrs.Operation == lifecycle.ResizeOperation {
		return admit()
	}
	// Upstream appends to the list of init containers, which other runs share.
	own := *attrs
	own.Pod = attrs.Pod.DeepCopy()
	return k.cpus.Admit(k.ctx, &own)
}

func (k *kubelet) releaseCPUs(pod *v1.Pod) {
	if k.cpus != nil {
		k.cpus.Release(pod)
	}
}

// reportTopology updates the node's NodeResourceTopology after a change, as an exporter would.
func (k *kubelet) reportTopology() {
	if delay := k.behaviour.Machine.TopologyReport; delay != nil && !k.reportDue {
		k.reportDue = true
		k.after(delay, k.writeTopology)
	}
}

func (k *kubelet) writeTopology() {
	k.reportDue = false
	report := &topologyv1alpha2.NodeResourceTopology{}
	report.Name = k.node.Name
	if scope := k.behaviour.Machine.TopologyScope; scope != "" {
		report.Attributes = topologyv1alpha2.AttributeList{
			{Name: "topologyManagerPolicy", Value: topologymanager.PolicySingleNumaNode}, {Name: "topologyManagerScope", Value: scope},
		}
	}
	for id, zone := range k.cpus.Zones() {
		reported := topologyv1alpha2.Zone{Name: fmt.Sprint("node-", id), Type: "Node"}
		for _, name := range slices.Sorted(maps.Keys(zone)) {
			reported.Resources = append(reported.Resources, topologyv1alpha2.ResourceInfo{
				Name:        string(name),
				Allocatable: *resource.NewQuantity(zone[name].Allocatable, resource.DecimalSI),
				Available:   *resource.NewQuantity(zone[name].Available, resource.DecimalSI),
			})
		}
		report.Zones = append(report.Zones, reported)
	}
	k.engine.Fail(k.api.Apply(report))
}
