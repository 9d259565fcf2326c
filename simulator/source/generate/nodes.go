package generate

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	poolLabel = "karpenter.sh/nodepool"
	// From dedicatedFrom nodes on, every tenth is in a tainted pool.
	dedicated     = "dedicated"
	dedicatedFrom = 20
	// fullestPercent leaves room for a rollout's surge.
	fullestPercent = 70
	// roomForLargest is in millicores, so that the largest pod fits a node of average load.
	roomForLargest = 3000
)

// demand is what the pods of some pools ask for, and how many units of node they have.
type demand struct{ milliCPU, pods, units int64 }

// nodes sizes the machines to the pods. Those of the large pool count as two units.
func (g *generator) nodes(agents []trace.Object, deployments []*appsv1.Deployment) (nodes []trace.Object) {
	poolOf := func(i int) (name string, units int64) {
		switch {
		case i%10 == 9 && g.Nodes >= dedicatedFrom:
			return dedicated, 1
		case i%5 == 3:
			return "large", 2
		default:
			return "general", 1
		}
	}
	var onShared, onDedicated demand
	demandOn := func(pool string) *demand {
		if pool == dedicated {
			return &onDedicated
		}
		return &onShared
	}
	for _, d := range deployments {
		needs := demandOn(d.Spec.Template.Spec.NodeSelector[poolLabel])
		replicas := int64(*d.Spec.Replicas)
		needs.milliCPU += replicas * milliCPUOf(d)
		needs.pods += replicas
	}
	for i := range g.Nodes {
		pool, units := poolOf(i)
		needs := demandOn(pool)
		needs.units += units
		for _, agent := range agents {
			needs.milliCPU += milliCPUOf(agent)
			needs.pods++
		}
	}
	for i := range g.Nodes {
		pool, units := poolOf(i)
		node := &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(pool, "-", i), Labels: map[string]string{poolLabel: pool, v1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}},
			Status:     v1.NodeStatus{Allocatable: demandOn(pool).allocatable(units)},
		}
		if pool == dedicated {
			node.Spec.Taints = []v1.Taint{{Key: dedicated, Effect: v1.TaintEffectNoSchedule}}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// allocatable sizes a node. It has a multiple of four CPUs, less the kubelet's share, and 4 GiB for each CPU.
func (d *demand) allocatable(units int64) v1.ResourceList {
	const reservedMilliCPU, defaultMaxPods = 90, 110
	each := d.milliCPU / d.units
	cpus := units * 4 * (max(each*100/fullestPercent, each+roomForLargest)/4000 + 1)
	list := amount(1000*cpus-reservedMilliCPU, 4096*cpus)
	list[v1.ResourcePods] = *resource.NewQuantity(max(2*units*d.pods/d.units, defaultMaxPods), resource.DecimalSI)
	return list
}

func milliCPUOf(workload trace.Object) int64 {
	_, spec := trace.PodOf(workload)
	requests := resourcehelper.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	return requests.Cpu().MilliValue()
}
