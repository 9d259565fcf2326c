package shortcut

import (
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// census follows a snapshot, and counts the pods of each set of labels on each node.
type census struct {
	snapshot *internalcache.Snapshot
	// nodes are in the snapshot's order.
	nodes  []*node
	byName map[string]*node
	// ids counts the nodes that there have ever been.
	ids   int
	zones map[string]int
	// nominated names the nodes that have ever had a nominated pod.
	nominated sets.Set[string]

	cohorts map[cohortKey]*cohort
	byLabel map[label][]*cohort
}

type node struct {
	info   *framework.NodeInfo
	object *v1.Node
	// generation is the info's, and objectSince that at which its Node last changed.
	generation, objectSince int64
	id, zone                int
	name                    string
	nameHash                uint64

	hasHostname, hasZone, hasImages, mayHaveNominees bool
	// siblings and crowding belong to the current cycle's spreading.
	siblings int
	crowding int64
	// pods are those that are counted.
	pods []fwk.PodInfo
}

// cohort is the live pods that have one namespace and the same labels.
type cohort struct {
	labels labels.Set
	on     map[*node]int
}

type cohortKey struct{ namespace, labels string }

// label with no key stands for the whole namespace.
type label struct{ namespace, key, value string }

func newCensus(snapshot *internalcache.Snapshot) *census {
	return &census{snapshot: snapshot, byName: map[string]*node{}, zones: map[string]int{}, nominated: sets.New[string](), cohorts: map[cohortKey]*cohort{}, byLabel: map[label][]*cohort{}}
}

func (c *census) refresh(podsOn []string, nodes bool) {
	changed := c.named(podsOn)
	if nodes {
		list, _ := c.snapshot.List() // it cannot fail
		c.relist(list)
		changed = c.nodes
	}
	for _, n := range changed {
		if n.generation != n.info.Generation {
			c.recount(n)
		}
	}
}

func (c *census) relist(list []fwk.NodeInfo) {
	gone := c.byName
	c.nodes, c.byName = make([]*node, len(list)), make(map[string]*node, len(list))
	for i, info := range list {
		name := info.Node().Name
		n := gone[name]
		if delete(gone, name); n == nil {
			n = &node{id: c.ids, name: name, nameHash: xxhash.Sum64String(name), mayHaveNominees: c.nominated.Has(name)}
			c.ids++
		}
		n.info, c.nodes[i], c.byName[name] = info.(*framework.NodeInfo), n, n
	}
	for _, n := range gone {
		c.replacePods(n, nil)
	}
}

func (c *census) recount(n *node) {
	n.generation, n.hasImages = n.info.Generation, len(n.info.ImageStates) > 0
	c.replacePods(n, n.info.Pods)
	if n.object == n.info.Node() {
		return
	}
	n.object, n.objectSince = n.info.Node(), n.generation
	nodeLabels := n.object.Labels
	zone, hasZone := nodeLabels[v1.LabelTopologyZone]
	if _, known := c.zones[zone]; !known {
		c.zones[zone] = len(c.zones)
	}
	_, n.hasHostname = nodeLabels[v1.LabelHostname]
	n.zone, n.hasZone = c.zones[zone], hasZone
}

func (c *census) replacePods(n *node, pods []fwk.PodInfo) {
	same := 0
	for same < min(len(pods), len(n.pods)) && pods[same] == n.pods[same] {
		same++
	}
	before, after := n.pods[same:], pods[same:]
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
	n.pods = pods
}

func (c *census) count(n *node, pod *v1.Pod, change int) {
	if pod.DeletionTimestamp != nil {
		return
	}
	key := cohortKey{pod.Namespace, labels.Set(pod.Labels).String()}
	group := c.cohorts[key]
	if group == nil {
		group = &cohort{labels: pod.Labels, on: map[*node]int{}}
		c.cohorts[key] = group
		all := maps.Collect(maps.All(pod.Labels))
		all[""] = ""
		for name, value := range all {
			l := label{pod.Namespace, name, value}
			c.byLabel[l] = append(c.byLabel[l], group)
		}
	}
	if group.on[n] += change; group.on[n] == 0 {
		delete(group.on, n)
	}
}

// matching looks among the cohorts that have the selector's rarest label.
func (c *census) matching(namespace string, selector labels.Selector) []*cohort {
	candidates := c.byLabel[label{namespace: namespace}]
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact {
			if with := c.byLabel[label{namespace, r.Key(), value}]; len(with) < len(candidates) {
				candidates = with
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(group *cohort) bool { return !selector.Matches(group.labels) })
}

func (c *census) named(names []string) (nodes []*node) {
	for _, name := range names {
		if n := c.byName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
