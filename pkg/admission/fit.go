package admission

import (
	"slices"

	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/preadmit/preadmit/internal/causes"
)

// OutOfPrefix starts the reason for a shortage, which ends in the name of the resource.
const OutOfPrefix = "OutOf"

var fitRule = Rule{
	Reason:    OutOfPrefix,
	Handler:   "lifecycle.predicateAdmitHandler",
	Pattern:   `didn'?'?t have enough resources?:\s*([^\s,]+),\s*requested:\s*(\d+),\s*used:\s*(\d+),\s*capacity:\s*(\d+)`,
	Cause:     causes.Race,
	Remedy:    "Leave room on each node: races happen only on nodes that are nearly full.",
	KnownFrom: "the node's pods, and those on their way",
}

// checkResources mirrors noderesources.Fits as the kubelet's predicate handler
// calls it.
//
// The kubelet charges an arriving pod its request and every earlier pod its
// settled cost, so the hardest test falls on whichever pod arrives last. Any
// pod in flight may be that one.
func (n *Node) checkResources(pod *Pod, expected []Arrival) *Rejection {
	cost := pod.cost(n.accounting)
	for i := range cost.len() {
		key := cost.key(i)
		takes := cost.get(key)
		if takes == 0 {
			continue
		}
		total := n.usedWith(key, expected) + takes
		if total <= n.allocatable.get(key) {
			continue
		}
		if rejection := n.arriveLast(pod, key, total); rejection != nil {
			return rejection
		}
		for _, other := range n.inFlight {
			if rejection := n.arriveLast(other, key, total); rejection != nil {
				return rejection
			}
		}
		for _, other := range expected {
			if rejection := n.arriveLast(other.Pod, key, total); rejection != nil {
				return rejection
			}
		}
	}
	return nil
}

// arriveLast judges a pod as the last to arrive. total is the settled cost of
// all the pods on the node, this one included.
func (n *Node) arriveLast(pod *Pod, key resourceKey, total int64) *Rejection {
	requested := n.requested(pod, key)
	used := total - pod.cost(n.accounting).get(key)
	capacity := n.allocatable.get(key)
	if requested == 0 || requested <= capacity-used {
		return nil
	}
	return &Rejection{
		Reason:    OutOfPrefix + string(key.name),
		Resource:  key.name,
		key:       key,
		Requested: requested,
		Used:      used,
		Capacity:  capacity,
	}
}

// requested is the part of the pod's request that the kubelet checks. It drops
// containers' requests for an extended resource that the node does not list,
// or that a claim supplies.
func (n *Node) requested(pod *Pod, key resourceKey) int64 {
	if key.slot < coreSlots || !v1helper.IsExtendedResourceName(key.name) {
		return pod.request.get(key)
	}
	amount, listed := n.allocatable.scalar(key.name)
	claimed := amount == 0 && slices.Contains(pod.claimable, key.name)
	switch {
	case listed && !claimed:
		return pod.request.get(key)
	case pod.overhead != nil:
		return pod.overhead.get(key)
	default:
		return 0
	}
}

func (n *Node) usedWith(key resourceKey, expected []Arrival) int64 {
	used := n.used.get(key)
	for _, arrival := range expected {
		used += arrival.Copies * arrival.Pod.cost(n.accounting).get(key)
	}
	return used
}
