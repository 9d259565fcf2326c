package ledger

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
)

// reportTimeout is two of the common exporters' periods of a minute.
const reportTimeout = 2 * time.Minute

// zones is a node's topology with its bound pods.
type zones struct {
	sure *admission.Topology
	// atBest has the room of departed pods free in every zone.
	atBest   *admission.Topology
	inFlight []*admission.Aligned
}

// SetTopology records a node's latest report. It is nil if there is none, or if
// the node's policy is not single-numa-node.
func (l *Ledger) SetTopology(nodeName string, topology *admission.Topology, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(nodeName)
	if !a.topology.Equal(topology) {
		a.easeCrowding(at)
	}
	a.topology, a.freed = topology, nil
	l.touch(a, at)
}

// alignedPods returns the bound pods that hold part of a zone, in order of
// binding, and how many of them the report shows.
func (a *account) alignedPods() (entries []*podEntry, shown int) {
	for _, entry := range a.bound {
		if a.topology.Concerns(entry.aligned()) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b *podEntry) int {
		return cmp.Or(a.placedAt.Compare(b.placedAt), cmp.Compare(a.boundIn, b.boundIn))
	})
	all := slices.Clone(a.freed)
	for _, entry := range entries {
		all = append(all, entry.aligned())
	}
	return entries, max(a.topology.Covers(all)-len(a.freed), 0)
}

// noteFreed comes before a bound pod is unfiled.
func (a *account) noteFreed(entry *podEntry) {
	if a.topology != nil && entry.admitted && len(a.freed) < mostDepartures {
		if entries, shown := a.alignedPods(); slices.Contains(entries[:shown], entry) {
			a.freed = append(a.freed, entry.aligned())
		}
	}
}

// zonesOf returns nil for a node without a report. A bound pod that the
// statement lacks is a victim on trial, or about to be seen leaving.
func (a *account) zonesOf(s *Statement, now time.Time) *zones {
	if a.topology == nil {
		return nil
	}
	z := &zones{sure: a.topology, atBest: a.topology}
	for _, pod := range a.freed {
		z.atBest = z.atBest.Freed(pod)
	}
	entries, shown := a.alignedPods()
	for i, entry := range entries {
		present := podSet(s.residents).has(func(r *Resident) bool { return r.uid == entry.uid })
		switch pod := entry.aligned(); {
		case i < shown && !present:
			z.atBest = z.atBest.Freed(pod)
		case i >= shown && present && now.Sub(entry.placedAt) < reportTimeout:
			z.sure, z.atBest = cmp.Or(z.sure.With(pod), z.sure), cmp.Or(z.atBest.With(pod), z.atBest)
			s.expires = earliest(s.expires, entry.placedAt.Add(reportTimeout))
		}
	}
	for _, pod := range s.early {
		if a.topology.Concerns(pod.aligned()) {
			z.inFlight = append(z.inFlight, pod.aligned())
		}
	}
	return z
}

func (s *Statement) refuseMisaligned(c *Candidate) *Refusal {
	z, pod := s.zones, c.needs.Aligned()
	if z == nil || !z.sure.Concerns(pod) {
		return nil
	}
	pods := append(slices.Clone(z.inFlight), pod)
	rejection := z.sure.Admit(pods...)
	if rejection == nil {
		return nil
	}
	refusal := &Refusal{Node: s.node.Name, Cause: Misaligned, Rejection: rejection, statement: s, retryAt: c.now.Add(recheckInterval)}
	switch {
	case z.atBest.Admit(pods...) == nil:
		if !c.mayHold() {
			return nil
		}
		refusal.Cause, refusal.retryAt = KubeletLag, c.holdsEnd
	case len(z.inFlight) > 0 && landsLast(z.sure, pods):
		refusal.Cause = ArrivalOrder
	}
	return refusal
}

func landsLast(t *admission.Topology, pods []*admission.Aligned) bool {
	for _, pod := range pods {
		if t = t.With(pod); t == nil {
			return false
		}
	}
	return true
}
