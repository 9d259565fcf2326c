package standin

// An autoscaler would remove a node whose pods only seem to fit elsewhere, and so
// strand them. A pod of ours on that node, which may not be evicted, stops it.
//
// Bound: a keep ends within an hour. The next follows only while the node is
// still needed, and is not cordoned, being removed or drifted.

import (
	"hash/crc32"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
)

const (
	// reviewInterval is shorter than the 15 s for which Karpenter waits before it drains a node.
	reviewInterval = 5 * time.Second
	// A new keep starts every keepPeriod, and the last runs on for keepOverlap.
	keepPeriod  = 55 * time.Minute
	keepOverlap = 2 * time.Minute
	// boughtMemory is how long a request marks a workload as hard to place.
	boughtMemory = 24 * time.Hour
)

// keeps is the outcome of the last review.
type keeps struct {
	nodes      []*v1.Node
	standIns   []reconcile.StandIn
	revision   uint64
	reviewedAt time.Time
	// renewAt is when the first of them must be followed by another, or zero.
	renewAt time.Time
}

func (p *Planner) planKeeps(wishes *reconcile.Wishes, now time.Time) {
	k := &p.keeps
	revision := p.ledger.Revision()
	reviewAt := k.reviewedAt.Add(reviewInterval)
	switch {
	case revision == k.revision:
	case now.Before(reviewAt):
		wishes.AskAgain(reviewAt)
	default:
		k.nodes = p.neededNodes(now)
		k.revision = revision
		k.reviewedAt = now
		p.renewKeeps(now)
	}
	if len(k.nodes) > 0 && !now.Before(k.renewAt) {
		p.renewKeeps(now)
	}
	wishes.StandIns = append(wishes.StandIns, k.standIns...)
	wishes.AskAgain(k.renewAt)
}

func (p *Planner) neededNodes(now time.Time) []*v1.Node {
	maps.DeleteFunc(p.boughtFor, func(_ types.UID, at time.Time) bool { return now.Sub(at) > boughtMemory })
	if !p.ledger.MayHavePhantomRoom() {
		return nil
	}
	kept := sets.New[string]()
	for _, node := range p.keeps.nodes {
		kept.Insert(node.Name)
	}
	return p.ledger.Survey(now).Needed(survey.Keeping{Most: p.home.MaxNodes, Kept: kept, BoughtFor: sets.KeySet(p.boughtFor)})
}

func (p *Planner) renewKeeps(now time.Time) {
	k := &p.keeps
	k.standIns = nil
	k.renewAt = time.Time{}
	for _, node := range k.nodes {
		periodEnd := periodEndOf(node, now)
		k.standIns = append(k.standIns, reconcile.StandIn{Job: p.keepJob(node, periodEnd, now), NodeClaim: nodeClaimOf(node)})
		if k.renewAt.IsZero() || periodEnd.Before(k.renewAt) {
			k.renewAt = periodEnd
		}
	}
}

// periodEndOf gives every leader the same answer, and spreads the nodes' renewals over the period.
func periodEndOf(node *v1.Node, now time.Time) time.Time {
	offset := time.Duration(crc32.ChecksumIEEE([]byte(node.Name))) * time.Second % keepPeriod
	return now.Add(-offset).Truncate(keepPeriod).Add(keepPeriod + offset)
}

func nodeClaimOf(node *v1.Node) string {
	for _, owner := range node.OwnerReferences {
		if owner.Kind == "NodeClaim" {
			return owner.Name
		}
	}
	return ""
}
