package judge

// A NodeResourceTopology shows a node's NUMA zones as they were at its last
// report. Pods that it cannot account for are placed on top, oldest first, as the
// kubelet would. Nothing says which zone a departed pod has freed, so a pod that
// needs that room waits for the next report.
//
// Bound: reportTimeout for a pod that no report shows, and MaxHold for the wait.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// reportTimeout is two of the common exporters' periods of a minute.
const reportTimeout = 2 * time.Minute

// zones is a node's NUMA zones with its bound pods in them.
type zones struct {
	// sure counts the pods that have left since the report as still there.
	sure *admission.Topology
	// atBest counts their room as free in every zone.
	atBest   *admission.Topology
	inFlight []*admission.Aligned
	// until is when the first pod that no report shows stops counting, or zero.
	until time.Time
}

// zonesOf returns nil for a node without a report.
func (s *Statement) zonesOf(scene claims.Scene) *zones {
	n := scene.Node
	if n.Topology == nil {
		return nil
	}
	z := &zones{sure: n.Topology, atBest: n.Topology}
	for _, pod := range n.Freed {
		z.atBest = z.atBest.Freed(pod)
	}

	pods, reported := n.AlignedPods()
	for _, p := range pods[:reported] {
		// A bound pod that the statement lacks is a victim on trial, or is about to be seen leaving.
		if !s.has(p.UID) {
			z.atBest = z.atBest.Freed(p.Aligned)
		}
	}
	for _, p := range pods[reported:] {
		until := p.PlacedAt.Add(reportTimeout)
		if s.has(p.UID) && scene.Now.Before(until) {
			z.sure = withIfItFits(z.sure, p.Aligned)
			z.atBest = withIfItFits(z.atBest, p.Aligned)
			z.until = state.Earliest(z.until, until)
		}
	}

	for _, r := range scene.InFlight {
		if n.Topology.Concerns(r.Aligned) {
			z.inFlight = append(z.inFlight, r.Aligned)
		}
	}
	return z
}

func (s *Statement) has(uid types.UID) bool {
	return slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.UID == uid })
}

// withIfItFits leaves out a pod that no zone has room for, since its kubelet will reject it.
func withIfItFits(t *admission.Topology, pod *admission.Aligned) *admission.Topology {
	if with := t.With(pod); with != nil {
		return with
	}
	return t
}

// checkZones refuses the pod if it, or a pod in flight, could find no zone with room.
func (s *Statement) checkZones(c *Candidate) *Refusal {
	z := s.zones
	if z == nil || !z.sure.Concerns(c.Aligned) {
		return nil
	}
	pods := append(slices.Clone(z.inFlight), c.Aligned)
	rejection := z.sure.Admit(pods...)
	if rejection == nil {
		return nil
	}
	t := tally{until: z.until}
	if z.atBest.Admit(pods...) == nil {
		// Only the next report can tell, which is worth a hold and no more.
		if !c.MayHold() {
			return nil
		}
		return s.refuse(c, claims.KubeletLag, rejection, t)
	}
	if len(z.inFlight) > 0 && fitInOrder(z.sure, pods) {
		return s.holdForOrder(c, rejection, t)
	}
	return s.refuse(c, claims.Misaligned, rejection, t)
}

// fitInOrder reports whether every pod finds a zone if they arrive in this order.
func fitInOrder(t *admission.Topology, pods []*admission.Aligned) bool {
	for _, pod := range pods {
		t = t.With(pod)
		if t == nil {
			return false
		}
	}
	return true
}
