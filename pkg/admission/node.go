package admission

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Node is a kubelet's books: what it can hand out, and how much of that its pods take.
type Node struct {
	accounting          accounting
	allocatable         resources
	used                resources
	ports               []hostPort
	ignoresSidecarPorts bool
	// inFlight pods are counted in used, but the kubelet has yet to judge them.
	inFlight []*Pod
}

// Arrival is a number of identical pods that are expected on a node.
type Arrival struct {
	Pod    *Pod
	Copies int64
}

// NewNode returns the books of an empty node. overheadTwice says whether its
// kubelet has the double count of RuntimeClass overhead; see CountsOverheadTwice.
// The node's version decides which pods that affects, and how resizes count.
func NewNode(node *v1.Node, overheadTwice bool) Node {
	kubelet := versionOf(node.Status.NodeInfo.KubeletVersion)
	return Node{
		allocatable:         newResources(node.Status.Allocatable),
		accounting:          accountingOf(kubelet, overheadTwice),
		ignoresSidecarPorts: kubelet.LessThan(sidecarPortsSince),
	}
}

// AddBound counts a pod that reaches the kubelet before any pod bound later.
func (n *Node) AddBound(pod *Pod) {
	n.used.merge(pod.cost(n.accounting), sum)
	n.ports = append(slices.Clip(n.ports), pod.ports...) // a copy of the books may share the list
}

// AddInFlight counts a pod whose binding may land before or after another's.
func (n *Node) AddInFlight(pod *Pod) {
	n.AddBound(pod)
	n.inFlight = append(n.inFlight, pod)
}

// Admit returns nil if adding the pod causes no rejection, in whatever order
// it, the pods in flight and the expected ones reach the kubelet. Otherwise it
// returns the first rejection the kubelet could give. It allocates only then.
func (n *Node) Admit(pod *Pod, expected []Arrival) *Rejection {
	if rejection := n.checkResources(pod, expected); rejection != nil {
		return rejection
	}
	return n.checkHostPorts(pod, expected)
}

// AdmitsLast reports whether the pod is admitted if every pod in flight arrives before it.
func (n *Node) AdmitsLast(pod *Pod) bool {
	landed := *n
	landed.inFlight = nil
	return landed.Admit(pod, nil) == nil
}

// RoomFor returns how many copies of the pod a scheduler would fit beside the
// node's pods and the expected ones.
func (n *Node) RoomFor(pod *Pod, expected []Arrival) int64 {
	copies := int64(math.MaxInt64)
	if len(pod.ports) > 0 {
		if n.portTaken(pod, expected) {
			return 0
		}
		copies = 1
	}
	for i := range pod.request.len() {
		key := pod.request.key(i)
		if requested := pod.request.get(key); requested > 0 {
			copies = min(copies, (n.allocatable.get(key)-n.usedWith(key, expected))/requested)
		}
	}
	return max(copies, 0)
}

// Share returns a pod that takes 1/parts of the node's CPU and memory.
func (n *Node) Share(parts int64) *Pod {
	var share resources
	share.core[slotCPU] = n.allocatable.core[slotCPU] / parts
	share.core[slotMemory] = n.allocatable.core[slotMemory] / parts
	return &Pod{request: share}
}

// Contributes reports whether the pod holds any of what the rejection is about.
func (n *Node) Contributes(pod *Pod, rejection *Rejection) bool {
	if rejection.Resource == "" {
		return slices.ContainsFunc(pod.ports, rejection.port.conflictsWith)
	}
	return pod.cost(n.accounting).get(rejection.key) > 0
}

// Used returns how much of a resource the node's pods take, in the units of the kubelet's message.
func (n *Node) Used(name v1.ResourceName) int64 { return n.used.get(keyOf(name)) }

// Allocatable returns how much of a resource the node can hand out, in the same units.
func (n *Node) Allocatable(name v1.ResourceName) int64 { return n.allocatable.get(keyOf(name)) }

// Cost returns how much of a resource one pod takes once it has arrived, in the same units.
func (n *Node) Cost(pod *Pod, name v1.ResourceName) int64 {
	return pod.cost(n.accounting).get(keyOf(name))
}

// HoldsPortOf reports whether a pod on the node has one of this pod's host ports.
func (n *Node) HoldsPortOf(pod *Pod) bool { return n.portTaken(pod, nil) }
