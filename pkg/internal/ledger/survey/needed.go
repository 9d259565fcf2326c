package survey

// An autoscaler removes a node whose pods seem to fit elsewhere. If that is
// phantom room, they are stranded. So we go through the nodes as it would, the emptiest first.
//
// We know nothing of a bound pod's affinities. So room counts as real only beside
// the pod's siblings, or on a node with the same labels as its own.

import (
	"cmp"
	"maps"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// These are the taints that autoscalers put on a node that they may remove, or are removing.
const (
	taintCandidate = "DeletionCandidateOfClusterAutoscaler"
	taintDeleted   = "ToBeDeletedByClusterAutoscaler"
	taintDisrupted = "karpenter.sh/disrupted"
)

// fewestSpareSlots keeps our own pod from taking one that another pod needs.
const fewestSpareSlots = 3

// Keeping says which nodes to look for.
type Keeping struct {
	// Most is the most nodes to return.
	Most int
	// Kept has the nodes that are kept now.
	Kept sets.Set[string]
	// BoughtFor has the controllers, or the bare pods, for which a node was requested.
	BoughtFor sets.Set[types.UID]
}

// host is a node during one review.
type host struct {
	Node
	// likeness is equal for nodes whose labels differ only in the host name.
	likeness unique.Handle[string]
	// received has the pods that were moved here, which would have to move again.
	received []*judge.Candidate
	// freeMilliCPU and freeMemory are what seems free. They rule out most nodes without a verdict.
	freeMilliCPU, freeMemory int64
	// gone says that its pods have all been moved away.
	gone bool
}

// Needed returns the nodes whose pods seem to fit elsewhere, and do not.
func (s *Survey) Needed(keeping Keeping) []*v1.Node {
	var needed []*v1.Node
	hosts := s.hosts()
	for _, h := range slices.Backward(hosts) { // the emptiest first
		if len(needed) == keeping.Most {
			break
		}
		if !h.mayBeRemoved() && !keeping.Kept.Has(h.object().Name) {
			continue
		}
		pods := append(s.movable(h), h.received...)
		seemToFit, meetPhantomRoom := h.moveAsAutoscaler(pods, hosts)
		if !seemToFit && !keeping.wasBoughtForAny(pods) {
			continue // the autoscaler keeps this node by itself
		}
		moved := h.moveForReal(pods, hosts)
		if moved {
			h.gone = true
			continue
		}
		if meetPhantomRoom && h.IsOpen() && h.hasSlotForKeep(keeping) {
			needed = append(needed, h.object())
		}
	}
	return needed
}

// wasBoughtForAny reports whether a node was requested for one of the pods. Such
// a pod has once found no other node, and may need more than room.
func (k Keeping) wasBoughtForAny(pods []*judge.Candidate) bool {
	return slices.ContainsFunc(pods, func(c *judge.Candidate) bool {
		return k.BoughtFor.Has(cmp.Or(c.Controller, c.UID))
	})
}

func (h *host) object() *v1.Node { return h.Node.Node }

// hasSlotForKeep reports whether the node can spare a pod slot for our pod that
// keeps it. That pod's own slot counts as spare, or it would come and go.
func (h *host) hasSlotForKeep(keeping Keeping) bool {
	spare := h.SeemsFree(v1.ResourcePods)
	if keeping.Kept.Has(h.object().Name) {
		spare++
	}
	return spare >= fewestSpareSlots
}

// hosts returns the nodes that are not on their way out, the fullest first.
func (s *Survey) hosts() (hosts []*host) {
	for _, n := range s.nodes {
		if isOnItsWayOut(n.Node) {
			continue
		}
		for _, room := range n.LapsedUnseen {
			n.Trial = n.WithUnseen(room)
		}
		unnamed := maps.Clone(n.Node.Labels)
		delete(unnamed, v1.LabelHostname)
		hosts = append(hosts, &host{
			Node:         n,
			likeness:     unique.Make(labels.Set(unnamed).String()),
			freeMilliCPU: n.SeemsFree(v1.ResourceCPU),
			freeMemory:   n.SeemsFree(v1.ResourceMemory),
		})
	}
	slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(b.Books.Used(v1.ResourceCPU), a.Books.Used(v1.ResourceCPU)) })
	return hosts
}

func isOnItsWayOut(node *v1.Node) bool {
	return node.Spec.Unschedulable || node.DeletionTimestamp != nil || hasTaint(node, taintDeleted) || hasTaint(node, taintDisrupted)
}

func hasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
}

// mayBeRemoved is true of any node of Karpenter's. Cluster Autoscaler by default
// looks only at those that are at most half full, and taints the ones that it finds unneeded.
func (h *host) mayBeRemoved() bool {
	isHalfFree := func(name v1.ResourceName) bool { return 2*h.SeemsFree(name) >= h.Empty.Allocatable(name) }
	if h.object().Labels[KarpenterLabel] != "" || hasTaint(h.object(), taintCandidate) {
		return true
	}
	return isHalfFree(v1.ResourceCPU) && isHalfFree(v1.ResourceMemory)
}

// movable returns the pods that would need another node, the largest first.
func (s *Survey) movable(h *host) (pods []*judge.Candidate) {
	residents := h.Movable()
	slices.SortFunc(residents, func(a, b *state.Resident) int {
		return cmp.Or(cmp.Compare(b.Cost.Grains(), a.Cost.Grains()), cmp.Compare(a.UID, b.UID))
	})
	for _, r := range residents {
		c := judge.NewCandidate(&v1.Pod{}, r.Cost, false)
		c.UID = r.UID
		c.Aligned = r.Aligned
		c.Controller = r.Controller
		c.Now = s.now
		c.Impatient = true
		pods = append(pods, c)
	}
	return pods
}

// mayTake is a quick test that a host is worth asking about a pod from another.
func (h *host) mayTake(c *judge.Candidate, from *host) bool {
	milliCPU, memory := c.Cost.Size()
	return milliCPU <= h.freeMilliCPU && memory <= h.freeMemory && h != from && !h.gone
}

// suits reports whether the pod's unknown affinities are likely to allow this host.
func (h *host) suits(c *judge.Candidate, from *host) bool {
	return h.likeness == from.likeness || h.Hosts(c.Controller)
}

// with returns a copy of the host that has received the pod.
func (h *host) with(c *judge.Candidate) *host {
	milliCPU, memory := c.Cost.Size()
	next := *h
	next.Trial = h.With(c)
	next.received = append(slices.Clip(h.received), c)
	next.freeMilliCPU -= milliCPU
	next.freeMemory -= memory
	return &next
}

// moveAsAutoscaler moves the pods in thought, as an autoscaler would, and changes nothing. It
// reports whether all of them seem to fit, and whether any is offered phantom room on a node that suits it.
func (h *host) moveAsAutoscaler(pods []*judge.Candidate, hosts []*host) (all, phantom bool) {
	hosts = slices.Clone(hosts)
	for _, c := range pods {
		seems := func(other *host) bool { return other.mayTake(c, h) && other.SeemsToFit(c.Cost) }
		i := slices.IndexFunc(hosts, func(other *host) bool { return seems(other) && other.suits(c, h) })
		if i >= 0 {
			refusal := hosts[i].Verdict(c)
			if refusal != nil && refusal.Cause.IsLasting() && refusal.Cause.IsAboutRoom() {
				phantom = true
			}
		} else {
			i = slices.IndexFunc(hosts, seems)
		}
		if i < 0 {
			return false, phantom
		}
		hosts[i] = hosts[i].with(c)
	}
	return true, phantom
}

// moveForReal puts each pod on the fullest host that suits it and would admit it.
// If some pod finds none, it changes nothing and returns false.
func (h *host) moveForReal(pods []*judge.Candidate, hosts []*host) bool {
	trial := slices.Clone(hosts)
	for _, c := range pods {
		i := slices.IndexFunc(trial, func(other *host) bool { return other.mayTake(c, h) && other.suits(c, h) && other.admits(c) })
		if i < 0 {
			return false
		}
		trial[i] = trial[i].with(c)
	}
	for i, changed := range trial {
		if changed != hosts[i] {
			*hosts[i] = *changed
		}
	}
	return true
}
