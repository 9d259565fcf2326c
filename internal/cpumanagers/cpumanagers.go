// Package cpumanagers runs upstream's topology manager, with the static CPU and
// memory policies, on a made-up machine. It is a judge: the simulator's kubelet and the tests of
// pkg/admission use it, and the plugin does not.
package cpumanagers

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	cadvisorapi "github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"
)

// Config describes a machine and its kubelet.
type Config struct {
	// Zones is the number of NUMA nodes. Cores is for each zone, and Threads for each core.
	Zones, Cores, Threads int
	ReservedCPUs          int
	FullPCPUsOnly         bool
	// Scope is pod or container for the policy single-numa-node, and empty for none.
	Scope string
	// Shared is divided evenly between the zones. It may list devices, and for the static memory policy memory and huge pages.
	Shared v1.ResourceList
}

// Managers is the topology, CPU, memory and device managers of one machine, with their state in memory.
type Managers struct {
	lifecycle.PodAdmitHandler
	cpus        cpuProvider
	devices     *deviceProvider
	memory      *memoryProvider // nil without the static policy
	topology    *topology.CPUTopology
	allocatable cpuset.CPUSet
}

// New returns the managers of an empty machine.
func New(config Config) (*Managers, error) {
	logger := logr.Discard()
	machine := machineOf(config)
	policy := topologymanager.PolicySingleNumaNode
	if config.Scope == "" {
		policy = topologymanager.PolicyNone
	}
	aligner, err := topologymanager.NewManager(logger, machine.Topology, policy, config.Scope, nil)
	if err != nil {
		return nil, err
	}
	m := &Managers{PodAdmitHandler: aligner, cpus: cpuProvider{state: state.NewMemoryState(logger)}}
	m.topology, err = topology.Discover(logger, machine)
	if err != nil {
		return nil, err
	}
	options := map[string]string{cpumanager.FullPCPUsOnlyOption: fmt.Sprint(config.FullPCPUsOnly)}
	m.cpus.policy, err = cpumanager.NewStaticPolicy(logger, m.topology, config.ReservedCPUs, cpuset.New(), aligner, options)
	if err != nil {
		return nil, err
	}
	m.devices = newDeviceProvider(config, aligner)
	aligner.AddHintProvider(logger, m.devices)
	aligner.AddHintProvider(logger, m.cpus)
	if !config.Shared.Memory().IsZero() {
		m.memory, err = newMemoryProvider(config, machine, aligner)
		if err != nil {
			return nil, err
		}
		aligner.AddHintProvider(logger, m.memory)
	}
	err = m.cpus.policy.Start(logger, m.cpus.state)
	m.allocatable = m.cpus.policy.GetAllocatableCPUs(m.cpus.state)
	return m, err
}

func machineOf(config Config) *cadvisorapi.MachineInfo {
	machine := &cadvisorapi.MachineInfo{NumSockets: config.Zones}
	for zone := range config.Zones {
		node := cadvisorapi.Node{Id: zone}
		for id := range config.Cores {
			core := cadvisorapi.Core{Id: id, SocketID: zone}
			for range config.Threads {
				core.Threads = append(core.Threads, machine.NumCores)
				machine.NumCores++
			}
			node.Cores = append(node.Cores, core)
		}
		machine.Topology = append(machine.Topology, node)
	}
	return machine
}

// Release frees whatever the pod holds, as the kubelet does once it has ended or been rejected.
func (m *Managers) Release(pod *v1.Pod) {
	m.devices.release(pod)
	if m.memory != nil {
		m.memory.release(pod)
	}
	for container := range m.cpus.state.GetCPUAssignments()[string(pod.UID)] {
		_ = m.cpus.policy.RemoveContainer(logr.Discard(), m.cpus.state, string(pod.UID), container) // state in memory cannot fail
	}
}

// Zone is what an exporter reports of one NUMA node.
type Zone map[v1.ResourceName]Stock

// Stock is a zone's share of one resource.
type Stock struct{ Allocatable, Available int64 }

// Zones returns the state of each NUMA node, in order.
func (m *Managers) Zones() (zones []Zone) {
	for id := range m.topology.NumNUMANodes {
		own := m.topology.CPUDetails.CPUsInNUMANodes(id).Intersection(m.allocatable)
		zone := Zone{v1.ResourceCPU: {int64(own.Size()), int64(own.Intersection(m.cpus.state.GetDefaultCPUSet()).Size())}}
		m.devices.report(id, zone)
		if m.memory != nil {
			m.memory.report(id, zone)
		}
		zones = append(zones, zone)
	}
	return zones
}

// cpuProvider stands in for the CPU manager, which wants a state directory and a goroutine.
type cpuProvider struct {
	policy cpumanager.Policy
	state  state.State
}

func (p cpuProvider) GetTopologyHints(logger klog.Logger, pod *v1.Pod, container *v1.Container, operation lifecycle.Operation) map[string][]topologymanager.TopologyHint {
	return p.policy.GetTopologyHints(logger, p.state, pod, container, operation)
}

func (p cpuProvider) GetPodTopologyHints(logger klog.Logger, pod *v1.Pod, operation lifecycle.Operation) map[string][]topologymanager.TopologyHint {
	return p.policy.GetPodTopologyHints(logger, p.state, pod, operation)
}

func (p cpuProvider) AllocatePod(logger klog.Logger, pod *v1.Pod, operation lifecycle.Operation) error {
	return p.policy.AllocatePod(logger, p.state, pod, operation)
}

func (p cpuProvider) Allocate(ctx context.Context, pod *v1.Pod, container *v1.Container, operation lifecycle.Operation) error {
	return p.policy.Allocate(klog.FromContext(ctx), p.state, pod, container, operation)
}
