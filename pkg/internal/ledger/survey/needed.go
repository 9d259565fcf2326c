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
	Most int
	// Kept has the nodes that are kept now.
	Kept sets.Set[string]
	// BoughtFor has the controllers, or the bare pods, for which a node was requested.
	BoughtFor sets.Set[types.UID]
}

// host is a node during one review.
type host struct {
	Node
	likeness unique.Handle[string]
	// received has the pods that were moved here, which would have to move again.
	received []*judge.Candidate
	// freeMilliCPU and freeMemory spare most nodes a verdict.
	freeMilliCPU, freeMemory int64
	gone                     bool
}

// Needed returns the nodes whose pods seem to fit elsewhere, and do not.
func (s *Survey) Needed(keeping Keeping) (needed []*v1.Node) {
	hosts := s.hosts()
	emptiestFirst := slices.Clone(hosts)
	slices.Reverse(emptiestFirst)
	for _, h := range emptiestFirst {
		if len(needed) == keeping.Most {
			break
		}
		if !h.mayBeRemoved() && !keeping.Kept.Has(h.Node.Node.Name) {
			continue
		}
		pods := append(s.movable(h), h.received...)
		// A pod that has once found no other node may need more than room.
		isBought := slices.ContainsFunc(pods, func(c *judge.Candidate) bool {
			return keeping.BoughtFor.Has(cmp.Or(c.Controller, c.UID))
		})
		switch all, phantom := h.seemsToEmpty(pods, hosts); {
		case !all && !isBought:
		case h.empty(pods, hosts):
			h.gone = true
		case phantom && h.IsOpen() && h.hasSlotForKeep(keeping):
			needed = append(needed, h.Node.Node)
		}
	}
	return needed
}

// hasSlotForKeep counts a keep's own slot as spare, or the keep would come and go.
func (h *host) hasSlotForKeep(keeping Keeping) bool {
	spare := h.SeemsFree(v1.ResourcePods)
	if keeping.Kept.Has(h.Node.Node.Name) {
		spare++
	}
	return spare >= fewestSpareSlots
}

// hosts returns the nodes that are not on their way out, the fullest first.
func (s *Survey) hosts() (hosts []*host) {
	for _, n := range s.nodes {
		if n.Node.Spec.Unschedulable || n.Node.DeletionTimestamp != nil || hasTaint(n.Node, taintDeleted) || hasTaint(n.Node, taintDisrupted) {
			continue
		}
		for _, room := range n.LapsedUnseen {
			n.Trial = n.WithUnseen(room)
		}
		unnamed := maps.Clone(n.Node.Labels)
		delete(unnamed, v1.LabelHostname)
		hosts = append(hosts, &host{
			Node: n, likeness: unique.Make(labels.Set(unnamed).String()),
			freeMilliCPU: n.SeemsFree(v1.ResourceCPU), freeMemory: n.SeemsFree(v1.ResourceMemory),
		})
	}
	slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(b.Books.Used(v1.ResourceCPU), a.Books.Used(v1.ResourceCPU)) })
	return hosts
}

func hasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
}

// mayBeRemoved is true of any node of Karpenter's. Cluster Autoscaler by default
// looks only at those that are at most half full, and taints the ones that it finds unneeded.
func (h *host) mayBeRemoved() bool {
	isHalfFree := func(name v1.ResourceName) bool { return 2*h.SeemsFree(name) >= h.Empty.Allocatable(name) }
	node := h.Node.Node
	return node.Labels[KarpenterLabel] != "" || hasTaint(node, taintCandidate) || isHalfFree(v1.ResourceCPU) && isHalfFree(v1.ResourceMemory)
}

// movable puts the largest pod first.
func (s *Survey) movable(h *host) (pods []*judge.Candidate) {
	residents := h.Movable()
	slices.SortFunc(residents, func(a, b *state.Resident) int {
		return cmp.Or(cmp.Compare(b.Cost.Grains(), a.Cost.Grains()), cmp.Compare(a.UID, b.UID))
	})
	for _, r := range residents {
		c := judge.NewCandidate(&v1.Pod{}, r.Cost, false)
		c.UID, c.Aligned, c.Controller, c.Now, c.Impatient = r.UID, r.Aligned, r.Controller, s.now, true
		pods = append(pods, c)
	}
	return pods
}

// mayTake is a quick test that a host is worth asking about a pod from another.
func (h *host) mayTake(c *judge.Candidate, from *host) bool {
	milliCPU, memory := c.Cost.Size()
	return milliCPU <= h.freeMilliCPU && memory <= h.freeMemory && h != from && !h.gone
}

func (h *host) suits(c *judge.Candidate, from *host) bool {
	return h.likeness == from.likeness || h.Hosts(c.Controller)
}

func (h host) with(c *judge.Candidate) *host {
	milliCPU, memory := c.Cost.Size()
	h.Trial, h.received = h.With(c), append(slices.Clip(h.received), c)
	h.freeMilliCPU, h.freeMemory = h.freeMilliCPU-milliCPU, h.freeMemory-memory
	return &h
}

// seemsToEmpty moves the pods as an autoscaler would, and changes nothing. It reports
// whether all of them seem to fit, and whether any is offered phantom room on a node that suits it.
func (h *host) seemsToEmpty(pods []*judge.Candidate, hosts []*host) (all, phantom bool) {
	hosts = slices.Clone(hosts)
	for _, c := range pods {
		seems := func(other *host) bool { return other.mayTake(c, h) && other.SeemsToFit(c.Cost) }
		i := slices.IndexFunc(hosts, func(other *host) bool { return seems(other) && other.suits(c, h) })
		if i >= 0 {
			refusal := hosts[i].Verdict(c)
			phantom = phantom || refusal != nil && refusal.Cause.IsLasting() && refusal.Cause.IsAboutRoom()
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

// empty puts each pod on the fullest node that suits it and really takes it, or changes nothing.
func (h *host) empty(pods []*judge.Candidate, hosts []*host) bool {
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
