package feed

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	"sigs.k8s.io/scheduler-plugins/pkg/noderesourcetopology/nodeconfig"

	"github.com/preadmit/preadmit/internal/watches"
	"github.com/preadmit/preadmit/pkg/admission"
)

func (f *Feed) onTopology(e event[*watches.Topology]) {
	var topology *admission.Topology
	if !e.gone {
		topology = topologyOf(e.object)
	}
	f.ledger.SetTopology(e.object.Name, topology, e.now)
}

// topologyOf returns nil unless the report has zones and the policy single-numa-node.
func topologyOf(report *watches.Topology) *admission.Topology {
	manager := nodeconfig.TopologyManagerFromNodeResourceTopology(logr.Discard(), report)
	if manager.Policy != kubeletconfig.SingleNumaNodeTopologyManagerPolicy {
		return nil
	}
	reported := slices.Clone(report.Zones)
	// Names are node-0, node-1 and so on, and the kubelet goes by the number.
	slices.SortFunc(reported, func(a, b topologyv1alpha2.Zone) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	var zones []admission.Zone
	for _, z := range reported {
		if z.Type != "Node" {
			continue
		}
		zone := admission.Zone{Allocatable: v1.ResourceList{}, Available: v1.ResourceList{}}
		for _, r := range z.Resources {
			zone.Allocatable[v1.ResourceName(r.Name)] = r.Allocatable
			zone.Available[v1.ResourceName(r.Name)] = r.Available
		}
		zones = append(zones, zone)
	}
	if len(zones) == 0 {
		return nil
	}
	return admission.NewTopology(manager.Scope == kubeletconfig.PodTopologyManagerScope, zones)
}
