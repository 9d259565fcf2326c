package survey

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// KarpenterLabel is on each node that Karpenter manages.
const KarpenterLabel = "karpenter.sh/nodepool"

// Shortage is why a pod that no node admits gets no new one from an autoscaler.
type Shortage struct {
	// SeemingCopies is how many such pods seem to fit the nodes that refuse them.
	SeemingCopies int64
	// Phantom says that all of those nodes only lack room, and that Size fits none of them.
	Phantom bool
	// Size is what a placeholder must ask for.
	Size *admission.Pod
	// Zones are those in which the pod seems to fit, or failing that could run on a new node.
	Zones []string
	// OnKarpenter says that Karpenter manages one of the nodes on which it seems to fit.
	OnKarpenter bool
}

// ShortageOf says what would make an autoscaler add a node for the pod. It returns
// nil if some node admits the pod or is about to, or if a new node would not help.
func (s *Survey) ShortageOf(p *Pod) *Shortage {
	c := s.candidateOf(p)
	shortage := &Shortage{Phantom: true, Size: c.Cost.WithoutPorts()}
	// A new copy of a capable node would admit the pod. A refusing one only seems to have room.
	var capable, refusing []*Node
	// larger is the least that seems to fit on no refusing node.
	larger := shortage.Size
	for i := range s.nodes {
		n := &s.nodes[i]
		if !p.mayUse(n) {
			continue
		}
		isCapable := n.admitsWhenFresh(c)
		if isCapable {
			capable = append(capable, n)
		}
		if !n.SeemsToFit(shortage.Size) {
			continue
		}
		refusal := n.Verdict(c)
		if refusal == nil && p.HasUnknownConstraints() {
			continue // one of them must be what keeps the pod off this node
		}
		if refusal == nil || !refusal.Cause.IsLasting() {
			return nil
		}
		refusing = append(refusing, n)
		shortage.SeemingCopies += n.SeemingCopies(c.Cost)
		// The autoscaler chooses which node to copy, so a copy of each must do.
		shortage.Phantom = shortage.Phantom && isCapable
		shortage.OnKarpenter = shortage.OnKarpenter || n.Node.Labels[KarpenterLabel] != ""
		larger = larger.AtLeast(n.justTooMuch(refusal))
	}
	if len(capable) == 0 {
		return nil
	}
	fitsWhenFresh := func(n *Node) bool { return n.Fresh(n.Empty).Books.RoomFor(larger, nil) > 0 }
	shortage.Phantom = shortage.Phantom && slices.ContainsFunc(refusing, fitsWhenFresh)
	shortage.Zones = zonesOf(capable)
	if shortage.Phantom {
		shortage.Size = larger
		shortage.Zones = zonesOf(refusing)
	}
	return shortage
}

// justTooMuch returns the least that does not seem to fit, in the resource that the refusal is about.
func (n *Node) justTooMuch(refusal *judge.Refusal) *admission.Pod {
	name := cmp.Or(refusal.Rejection.Resource, v1.ResourceCPU)
	if name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage && !admission.IsDevice(name) {
		name = v1.ResourceCPU // pod slots and huge pages cannot be asked for one by one
	}
	return admission.RoomOf(name, n.SeemsFree(name)+1)
}

func zonesOf(nodes []*Node) []string {
	zones := sets.New[string]()
	for _, n := range nodes {
		if zone := n.Node.Labels[v1.LabelTopologyZone]; zone != "" {
			zones.Insert(zone)
		}
	}
	return sets.List(zones)
}

// HasNodeSince reports whether a node that the pod may use, once it has started, was created since some time.
func (s *Survey) HasNodeSince(p *Pod, since time.Time) bool {
	return slices.ContainsFunc(s.nodes, func(n Node) bool {
		return n.Node.CreationTimestamp.After(since) && p.placement.Allows(n.Node, s.startupTaints)
	})
}
