package judge

// A NodeResourceTopology shows a node's NUMA zones as they were at its last
// report. Pods that it cannot account for are placed on top, oldest first, as the
// kubelet would. Nothing says which zone a departed pod has freed, so a pod that
// needs that room waits for the next report.
//
// Bound: reportTimeout for a pod that no report shows, and MaxHold for the wait.

import (
	"cmp"
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// reportTimeout is two of the common exporters' periods of a minute.
const reportTimeout = 2 * time.Minute

// zones is a node's topology with its bound pods.
type zones struct {
	// atBest has the room of departed pods free in every zone.
	sure, atBest *admission.Topology
	inFlight     []*admission.Aligned
	// until is when the first pod that no report shows stops counting.
	until time.Time
}

// zonesOf returns nil for a node without a report. A bound pod that the
// statement lacks is a victim on trial, or about to be seen leaving.
func (s *Statement) zonesOf(scene claims.Scene) *zones {
	n := scene.Node
	if n.Topology == nil {
		return nil
	}
	z := &zones{sure: n.Topology, atBest: n.Topology}
	for _, pod := range n.Freed {
		z.atBest = z.atBest.Freed(pod)
	}
	pods, shown := n.AlignedPods()
	for i, p := range pods {
		present := slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.UID == p.UID })
		switch until := p.PlacedAt.Add(reportTimeout); {
		case i < shown && !present:
			z.atBest = z.atBest.Freed(p.Aligned)
		case i >= shown && present && scene.Now.Before(until):
			z.sure, z.atBest, z.until = cmp.Or(z.sure.With(p.Aligned), z.sure), cmp.Or(z.atBest.With(p.Aligned), z.atBest), state.Earliest(z.until, until)
		}
	}
	for _, r := range scene.InFlight {
		if n.Topology.Concerns(r.Aligned) {
			z.inFlight = append(z.inFlight, r.Aligned)
		}
	}
	s.Expires = state.Earliest(s.Expires, z.until)
	return z
}

func (s *Statement) refuseMisaligned(c *Candidate) *Refusal {
	z := s.zones
	if z == nil || !z.sure.Concerns(c.Aligned) {
		return nil
	}
	pods := append(slices.Clone(z.inFlight), c.Aligned)
	rejection, cause := z.sure.Admit(pods...), claims.Misaligned
	switch {
	case rejection == nil:
		return nil
	case z.atBest.Admit(pods...) == nil:
		if cause = claims.KubeletLag; !c.MayHold() {
			return nil
		}
	case len(z.inFlight) > 0 && landsLast(z.sure, pods):
		return s.refuseForOrder(c, rejection, tally{until: z.until})
	}
	return s.refuse(c, cause, rejection, tally{until: z.until})
}

func landsLast(t *admission.Topology, pods []*admission.Aligned) bool {
	for _, pod := range pods {
		if t = t.With(pod); t == nil {
			return false
		}
	}
	return true
}
