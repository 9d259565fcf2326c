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
	// members are the pool's nodes, in the order in which a smaller pool keeps them: first those that a step acts
	// on, then the fullest, and last those that join later.
	members []*v1.Node
	// least and ceiling bound the search.
	least, ceiling int
}

func (p pool) now() int  { return max(len(p.members), p.Min) }
func (p pool) most() int { return max(min(p.Max, p.ceiling), p.now(), p.least) }

// nodesOf returns the first version of each node.
func nodesOf(t *trace.Trace) (nodes []*v1.Node) {
	seen := sets.New[string]()
	for object := range t.AllObjects() {
		if node, ok := object.(*v1.Node); ok && !seen.Has(node.Name) {
			nodes = append(nodes, node)
			seen.Insert(node.Name)
		}
	}
	return nodes
}

func (p *planner) poolsOf() []pool {
	t := p.base
	nodes := nodesOf(p.base)
	pools := make([]pool, len(t.Pools))
	weight := map[string]int{}
	// No more nodes can help once every pod, and its successor, has one of its own in every zone that is left.
	pods := 1
	for _, workload := range p.workloads {
		pods += 2 * trace.ReplicasOf(workload)
	}
	for i, given := range t.Pools {
		pools[i] = pool{NodePool: given, least: given.Min, ceiling: given.Max}
		if given.Max == trace.MaxCopies {
			pools[i].ceiling = pods * max(len(given.Zones), 1)
		}
		if len(nodes) == 0 && len(given.Zones) > 1 {
			pools[i].least = min(max(given.Min, len(given.Zones)), given.Max)
		}
	}
	for _, object := range t.Objects {
		if pod, ok := object.(*v1.Pod); ok {
			weight[pod.Spec.NodeName]++
		}
	}
	// A smaller pool must not escape a loss by leaving out the very nodes that are lost.
	for _, node := range nodes {
		if p.suffers(node) {
			weight[node.Name] = trace.MaxReplicas
		}
	}
	for _, node := range slices.SortedStableFunc(slices.Values(nodes), func(a, b *v1.Node) int { return weight[b.Name] - weight[a.Name] }) {
		if i := t.PoolOf(node); i >= 0 {
			pools[i].members = append(pools[i].members, node)
		}
	}
	return pools
}

func (p *planner) suffers(node *v1.Node) bool {
	isLostBy := func(lose *trace.Lose) bool { return lose != nil && whatif.Selects(lose.Selector, node) }
	return isLostBy(p.Lose) || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable }) ||
		slices.ContainsFunc(p.base.Steps, func(s trace.Step) bool {
			return isLostBy(s.Lose) || actsOn(s, func(name string) bool { return name == node.Name })
		})
}

func actsOn(s trace.Step, node func(name string) bool) bool {
	names := func(ref trace.Ref) bool { return ref.Kind == "Node" && node(ref.Name) }
	return s.Patch != nil && names(s.Patch.Ref) || s.Delete != nil && names(s.Delete.Ref) || s.Kubelet != nil && node(s.Kubelet.Node)
}

// Zones returns those of a trace's nodes and pools.
func Zones(t *trace.Trace) []string {
	zones := sets.New[string]()
	for _, pool := range t.Pools {
		zones.Insert(pool.Zones...)
	}
	for _, node := range nodesOf(t) {
		zones.Insert(node.Labels[v1.LabelTopologyZone])
	}
	return sets.List(zones.Delete(""))
}

func (p *planner) sizesNow() (sizes []int) {
	for _, pool := range p.pools {
		sizes = append(sizes, pool.now())
	}
	return sizes
}

// sized returns the trace with pools of these sizes. With autoscale, nodes beyond the current ones are not
// added, but the autoscaler may add them.
func (p *planner) sized(sizes []int, autoscale bool) *trace.Trace {
	t := whatif.Clone(p.base)
	gone := sets.New[string]()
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
		t.Pools[i].Min = 0
		t.Pools[i].Max = sizes[i]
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

// newNodes returns so many more nodes for the pool, each in the zone that has fewest.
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
		nodes = append(nodes, p.NewNode(p.NodeName(fmt.Sprint("planned-", i)), zone))
	}
	return nodes
}

func removeNodes(t *trace.Trace, gone sets.Set[string]) {
	isGone := func(object trace.Object) bool {
		node, ok := object.(*v1.Node)
		return ok && gone.Has(node.Name)
	}
	t.Objects = slices.DeleteFunc(t.Objects, isGone)
	t.Steps = slices.DeleteFunc(t.Steps, func(s trace.Step) bool { return isGone(s.Apply) || actsOn(s, gone.Has) })
	whatif.Evacuate(t, gone.Has)
}
