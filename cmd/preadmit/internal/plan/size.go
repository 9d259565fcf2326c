package plan

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator/trace"
)

type pool struct {
	trace.NodePool
	// members are in the order in which to keep them: the fullest first, and those that join later last.
	members []*v1.Node
}

func (p pool) now() int  { return max(len(p.members), p.Min) }
func (p pool) most() int { return max(p.Max, p.now()) }

// nodesOf returns the first version of each node.
func nodesOf(t *trace.Trace) (nodes []*v1.Node) {
	seen := sets.New[string]()
	for object := range t.AllObjects() {
		if node, ok := object.(*v1.Node); ok && !seen.Has(node.Name) {
			nodes, seen = append(nodes, node), seen.Insert(node.Name)
		}
	}
	return nodes
}

func poolsOf(t *trace.Trace) []pool {
	pools, pods := make([]pool, len(t.Pools)), map[string]int{}
	for i := range pools {
		pools[i].NodePool = t.Pools[i]
	}
	for _, object := range t.Objects {
		if pod, ok := object.(*v1.Pod); ok {
			pods[pod.Spec.NodeName]++
		}
	}
	for _, node := range slices.SortedStableFunc(slices.Values(nodesOf(t)), func(a, b *v1.Node) int { return pods[b.Name] - pods[a.Name] }) {
		if i := t.PoolOf(node); i >= 0 {
			pools[i].members = append(pools[i].members, node)
		}
	}
	return pools
}

func (p *planner) sizesNow() (sizes []int) {
	for _, pool := range p.pools {
		sizes = append(sizes, pool.now())
	}
	return sizes
}

// sized returns the trace with pools of these sizes. With autoscale, nodes beyond today's are only allowed.
func (p *planner) sized(sizes []int, autoscale bool) *trace.Trace {
	t, gone := whatif.Clone(p.base), sets.New[string]()
	for i, pool := range p.pools {
		standing := sizes[i]
		if autoscale {
			standing = min(standing, pool.now())
		}
		kept := pool.members[:min(standing, len(pool.members))]
		for _, node := range pool.members[len(kept):] {
			gone.Insert(node.Name)
		}
		t.Objects = append(t.Objects, pool.newNodes(standing-len(kept), kept)...)
		t.Pools[i].Min, t.Pools[i].Max = 0, sizes[i]
		for _, object := range t.Objects {
			if node, ok := object.(*v1.Node); ok && autoscale && !gone.Has(node.Name) && t.PoolOf(node) == i {
				t.Pools[i].Min++ // so that it does not shrink
			}
		}
	}
	if !autoscale {
		t.Pools = nil
	}
	removeNodes(t, gone)
	return t
}

// newNodes fills the emptiest zones first.
func (p pool) newNodes(count int, beside []*v1.Node) (nodes []trace.Object) {
	inZone := map[string]int{}
	for _, node := range beside {
		inZone[node.Labels[v1.LabelTopologyZone]]++
	}
	for i := range count {
		zone := ""
		if len(p.Zones) > 0 {
			zone = slices.MinFunc(p.Zones, func(a, b string) int { return inZone[a] - inZone[b] })
		}
		inZone[zone]++
		nodes = append(nodes, p.NewNode(fmt.Sprint(p.Name, "-planned-", i), zone))
	}
	return nodes
}

func removeNodes(t *trace.Trace, gone sets.Set[string]) {
	isGone := func(object trace.Object) bool {
		node, ok := object.(*v1.Node)
		return ok && gone.Has(node.Name)
	}
	names := func(ref trace.Ref) bool { return ref.Kind == "Node" && gone.Has(ref.Name) }
	t.Objects = slices.DeleteFunc(t.Objects, isGone)
	t.Steps = slices.DeleteFunc(t.Steps, func(s trace.Step) bool {
		return isGone(s.Apply) || s.Patch != nil && names(s.Patch.Ref) || s.Delete != nil && names(s.Delete.Ref) || s.Kubelet != nil && gone.Has(s.Kubelet.Node)
	})
	whatif.Evacuate(t, gone.Has)
}
