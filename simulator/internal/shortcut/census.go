package shortcut

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// census follows a snapshot, and keeps what plugins would read the whole of it for.
type census struct {
	cohorts
	snapshot *internalcache.Snapshot
	// nodes are in the snapshot's order, and so are their generations.
	nodes       []*node
	generations []int64
	byName      map[string]*node
	// ids counts the nodes that there have ever been, and edition the times that any came, changed or went.
	ids, edition int
	topologies   map[string]*topology
	// nominated names the nodes that have ever had a nominated pod.
	nominated sets.Set[string]
}

type node struct {
	// generation is the NodeInfo's, and objectSince that at which its Node last changed.
	generation, objectSince int64
	nameHash                uint64
	// position is its index among the nodes.
	id, position               int32
	hasImages, mayHaveNominees bool

	load load
	*framework.NodeInfo
	name   string
	object *v1.Node
	// counted is the pods that the cohorts have on it.
	counted []fwk.PodInfo
}

// topology sorts the nodes into domains by one label.
type topology struct {
	domains map[string]int32
	// places is by a node's id. One without the label is in the domain of the empty value.
	places []place
}

type place struct {
	domain   int32
	labelled bool
}

func newCensus(snapshot *internalcache.Snapshot) *census {
	return &census{cohorts: newCohorts(), snapshot: snapshot, byName: map[string]*node{}, topologies: map[string]*topology{}, nominated: sets.New[string]()}
}

func (c *census) refresh(podsOn []string, nodes bool) {
	changed := c.named(podsOn)
	if nodes {
		list, _ := c.snapshot.List() // it cannot fail
		c.relist(list)
		changed = c.nodes
	}
	for _, n := range changed {
		if n.generation != n.Generation {
			c.recount(n)
		}
	}
}

func (c *census) relist(list []fwk.NodeInfo) {
	gone := c.byName
	c.nodes, c.byName = make([]*node, len(list)), make(map[string]*node, len(list))
	c.generations = zeroed(c.generations, len(list))
	for i, info := range list {
		name := info.Node().Name
		n := gone[name]
		if delete(gone, name); n == nil {
			n = &node{id: int32(c.ids), name: name, nameHash: xxhash.Sum64String(name), mayHaveNominees: c.nominated.Has(name)}
			c.ids++
		}
		n.NodeInfo, c.nodes[i], c.byName[name] = info.(*framework.NodeInfo), n, n
		n.position, c.generations[i] = int32(i), n.generation
	}
	for _, n := range gone {
		c.replacePods(n, nil)
	}
	c.edition++
}

func (c *census) recount(n *node) {
	n.generation, n.hasImages, n.load = n.Generation, len(n.ImageStates) > 0, loadOf(n.NodeInfo)
	c.generations[n.position] = n.generation
	if c.replacePods(n, n.Pods); n.object == n.Node() {
		return
	}
	n.object, n.objectSince = n.Node(), n.generation
	for key, t := range c.topologies {
		t.put(n, key)
	}
}

func (c *census) replacePods(n *node, pods []fwk.PodInfo) {
	same := 0
	for same < min(len(pods), len(n.counted)) && pods[same] == n.counted[same] {
		same++
	}
	before, after := n.counted[same:], pods[same:]
	for _, pod := range before {
		if !slices.Contains(after, pod) {
			c.count(n, pod.GetPod(), -1)
		}
	}
	for _, pod := range after {
		if !slices.Contains(before, pod) {
			c.count(n, pod.GetPod(), +1)
		}
	}
	n.counted = pods
}

func (c *census) topologyOf(key string) *topology {
	t := c.topologies[key]
	if t == nil {
		t = &topology{domains: map[string]int32{}}
		for _, n := range c.nodes {
			t.put(n, key)
		}
		c.topologies[key] = t
	}
	return t
}

func (t *topology) put(n *node, key string) {
	value, labelled := n.object.Labels[key]
	if _, known := t.domains[value]; !known {
		t.domains[value] = int32(len(t.domains))
	}
	t.places = grown(t.places, int(n.id)+1)
	t.places[n.id] = place{t.domains[value], labelled}
}

func (c *census) named(names []string) (nodes []*node) {
	for _, name := range names {
		if n := c.byName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// grown returns the list with at least this length.
func grown[T any](list []T, length int) []T {
	return append(list, make([]T, max(length-len(list), 0))...)
}

// zeroed returns so many zeros, in the memory of the list.
func zeroed[T any](list []T, length int) []T { return grown(list[:0], length) }
