package autoscaler

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

var onePod = v1.ResourceList{v1.ResourcePods: resource.MustParse("1")}

// claim is a node whose type is still open. Each pod narrows the choice.
type claim struct {
	// options has the cheapest first.
	options []*option
	// node names the claim's stand-in in the sketch. The stock filters judge everything there except room.
	node, zone string
	requests   v1.ResourceList
	pods       int
}

// option is one type in one zone.
type option struct {
	pool *pool
	node *v1.Node
	// room is what its DaemonSet pods leave.
	room v1.ResourceList
}

// packing is the claims of one batch.
type packing struct {
	*karpenter
	claims  []*claim
	options map[*nodePool]map[string][]*option
	// left is what remains of each NodePool's limits.
	left   map[*nodePool]v1.ResourceList
	inZone map[string]int
}

func (k *karpenter) newPacking() *packing {
	p := &packing{karpenter: k, options: map[*nodePool]map[string][]*option{}, left: map[*nodePool]v1.ResourceList{}, inZone: map[string]int{}}
	for _, n := range k.nodePools {
		p.options[n] = map[string][]*option{}
		p.left[n] = n.Limits
		for _, t := range n.types {
			for range t.size {
				p.spend(n, t.Karpenter.Capacity)
			}
			for zone, nodes := range t.inZone {
				p.inZone[zone] += nodes
			}
		}
		// Karpenter spreads pods over every zone that it could use, and not only those that have nodes.
		for _, zone := range n.types[0].zonesEmptiestFirst() {
			empty := k.freshNode(n.types[0], zone)
			empty.Status.Allocatable = nil
			k.sketch.AddNode(empty)
		}
	}
	return p
}

func (p *packing) spend(n *nodePool, capacity v1.ResourceList) {
	p.left[n] = quota.Subtract(p.left[n], quota.Mask(capacity, quota.ResourceNames(n.Limits)))
}

func (p *packing) optionsIn(n *nodePool, zone string) []*option {
	if p.options[n][zone] == nil {
		for _, t := range n.types {
			o := &option{pool: t, node: p.freshNode(t, zone), room: t.Template.Allocatable}
			for _, pod := range p.perNodePods(o.node) {
				o.room = quota.Subtract(o.room, requestsOf(pod))
			}
			p.options[n][zone] = append(p.options[n][zone], o)
		}
	}
	return p.options[n][zone]
}

func (p *packing) add(pod *v1.Pod, requests v1.ResourceList) bool {
	slices.SortStableFunc(p.claims, func(x, y *claim) int { return x.pods - y.pods })
	for _, c := range p.claims {
		total := quota.Add(c.requests, requests)
		if options := suiting(c.options, pod, total); len(options) > 0 && p.sketch.Check(pod, c.node).IsSuccess() {
			p.sketch.Put(pod, c.node)
			c.options = options
			c.requests = total
			c.pods++
			return true
		}
	}
	return slices.ContainsFunc(p.nodePools, func(n *nodePool) bool {
		zones := slices.SortedStableFunc(slices.Values(n.types[0].zonesEmptiestFirst()), func(x, y string) int { return p.inZone[x] - p.inZone[y] })
		return slices.ContainsFunc(zones, func(zone string) bool { return p.open(n, zone, pod, requests) })
	})
}

func (p *packing) open(n *nodePool, zone string, pod *v1.Pod, requests v1.ResourceList) bool {
	options := slices.DeleteFunc(suiting(p.optionsIn(n, zone), pod, requests), func(o *option) bool {
		within, _ := quota.LessThanOrEqual(o.pool.Karpenter.Capacity, p.left[n])
		return !within || o.pool.size >= o.pool.Max
	})
	if len(options) == 0 {
		return false
	}
	undo := p.sketch.Mark()
	node := p.freshNode(options[0].pool, zone)
	largest := v1.ResourceList{}
	for _, o := range options {
		node.Status.Allocatable = quota.Max(node.Status.Allocatable, o.node.Status.Allocatable)
		largest = quota.Max(largest, o.pool.Karpenter.Capacity)
	}
	if !p.sketch.Check(pod, p.sketchNode(node)).IsSuccess() {
		undo()
		return false
	}
	p.sketch.Put(pod, node.Name)
	p.spend(n, largest)
	p.inZone[zone]++
	p.claims = append(p.claims, &claim{options: options, node: node.Name, zone: zone, requests: requests, pods: 1})
	return true
}

// suiting returns the options that the pod may run on, and that have room for the total.
func suiting(options []*option, pod *v1.Pod, total v1.ResourceList) (suited []*option) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	names := slices.Collect(maps.Keys(total))
	forbids := func(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }
	for _, o := range options {
		if slices.ContainsFunc(names, func(name v1.ResourceName) bool { return o.room.Name(name, "").Cmp(total[name]) < 0 }) {
			continue
		}
		_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, o.node.Spec.Taints, pod.Spec.Tolerations, forbids, true)
		if matches, _ := affinity.Match(o.node); matches && !untolerated { // a term that cannot be parsed matches nothing
			suited = append(suited, o)
		}
	}
	return suited
}
