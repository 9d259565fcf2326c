package cpumanagers

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager/bitmask"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// deviceProvider gives the topology manager the hints that upstream's device
// manager would. That one needs gRPC plugins, and picks devices in map order.
type deviceProvider struct {
	affinity topologymanager.Store
	// stocks has an entry for each zone.
	stocks map[v1.ResourceName][]Stock
	held   map[types.UID]map[v1.ResourceName]*holding
}

// holding counts a pod's devices of one kind in each zone. spare ones belonged to an init container, and later
// containers reuse them.
type holding struct{ taken, spare []int64 }

func newDeviceProvider(config Config, affinity topologymanager.Store) *deviceProvider {
	p := &deviceProvider{affinity, map[v1.ResourceName][]Stock{}, map[types.UID]map[v1.ResourceName]*holding{}}
	for name, amount := range config.Shared {
		if v1helper.IsExtendedResourceName(name) {
			left := amount.Value()
			for zones := int64(config.Zones); zones > 0; zones-- {
				share := (left + zones - 1) / zones
				p.stocks[name] = append(p.stocks[name], Stock{share, share})
				left -= share
			}
		}
	}
	return p
}

func (p *deviceProvider) holdingOf(pod *v1.Pod, name v1.ResourceName) *holding {
	if p.held[pod.UID] == nil {
		p.held[pod.UID] = map[v1.ResourceName]*holding{}
	}
	if zones := len(p.stocks[name]); p.held[pod.UID][name] == nil {
		p.held[pod.UID][name] = &holding{make([]int64, zones), make([]int64, zones)}
	}
	return p.held[pod.UID][name]
}

func (p *deviceProvider) release(pod *v1.Pod) {
	for name, h := range p.held[pod.UID] {
		for zone, count := range h.taken {
			p.stocks[name][zone].Available += count
		}
	}
	delete(p.held, pod.UID)
}

func (p *deviceProvider) report(id int, into Zone) {
	for name, stocks := range p.stocks {
		into[name] = stocks[id]
	}
}

func (p *deviceProvider) GetTopologyHints(_ klog.Logger, pod *v1.Pod, container *v1.Container, _ lifecycle.Operation) map[string][]topologymanager.TopologyHint {
	return p.hints(pod, container.Resources.Limits)
}

func (p *deviceProvider) GetPodTopologyHints(_ klog.Logger, pod *v1.Pod, _ lifecycle.Operation) map[string][]topologymanager.TopologyHint {
	return p.hints(pod, resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true}))
}

// hints lists each single zone that has enough devices. The policy single-numa-node looks at no other hints.
func (p *deviceProvider) hints(pod *v1.Pod, limits v1.ResourceList) map[string][]topologymanager.TopologyHint {
	hints := map[string][]topologymanager.TopologyHint{}
	for name, stocks := range p.stocks {
		wanted := limits.Name(name, "").Value()
		if wanted == 0 {
			continue
		}
		hints[string(name)] = []topologymanager.TopologyHint{}
		spare := p.holdingOf(pod, name).spare
		for zone, stock := range stocks {
			if mask, _ := bitmask.NewBitMask(zone); stock.Available+spare[zone] >= wanted && spare[zone] == slices.Max(spare) { // there are at most 8
				hints[string(name)] = append(hints[string(name)], topologymanager.TopologyHint{NUMANodeAffinity: mask, Preferred: true})
			}
		}
	}
	return hints
}

func (*deviceProvider) AllocatePod(klog.Logger, *v1.Pod, lifecycle.Operation) error { return nil }

func (p *deviceProvider) Allocate(ctx context.Context, pod *v1.Pod, container *v1.Container, _ lifecycle.Operation) error {
	chosen := p.affinity.GetAffinity(klog.FromContext(ctx), string(pod.UID), container.Name).NUMANodeAffinity
	exits := container.RestartPolicy == nil && slices.ContainsFunc(pod.Spec.InitContainers, func(c v1.Container) bool { return c.Name == container.Name })
	for name, stocks := range p.stocks {
		wanted := container.Resources.Limits.Name(name, "").Value()
		h := p.holdingOf(pod, name)
		for zone := range stocks {
			if chosen != nil && !chosen.IsSet(zone) {
				continue
			}
			reused := min(wanted, h.spare[zone])
			fresh := min(wanted-reused, stocks[zone].Available)
			stocks[zone].Available -= fresh
			h.taken[zone] += fresh
			wanted -= reused + fresh
			h.spare[zone] -= reused
			if exits {
				h.spare[zone] += reused + fresh
			}
		}
	}
	return nil
}
