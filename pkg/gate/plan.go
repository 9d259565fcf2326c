package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// Lead has this gate steer, park and ask for nodes until ctx ends. It starts no
// round of writes while mayWrite is false. It returns at once, and needs the option Client.
func (g *Gate) Lead(ctx context.Context, mayWrite func() bool) {
	g.mu.Lock()
	g.hasInherited = false
	clear(g.denials) // they are from an earlier term, and another leader may have added to them
	g.mu.Unlock()
	g.loop.Lead(ctx, func() bool { return g.Synced() && mayWrite() })
}

// plan says how the cluster should be. The loop calls it at the start of each round.
func (g *Gate) plan(now time.Time) reconcile.Wishes {
	g.inherit(now)
	var wishes reconcile.Wishes
	cluster := &assumptions{surveys: &g.surveys, now: now}
	g.planDenied(cluster, &wishes, now)
	g.planParking(cluster, &wishes, now)
	g.standIns.Plan(&wishes, now)
	return wishes
}

// inherit takes over the pods that another leader denied, from what their schedulers have written on them.
func (g *Gate) inherit(now time.Time) {
	g.mu.Lock()
	if g.hasInherited {
		g.mu.Unlock()
		return
	}
	g.hasInherited = true
	for _, pod := range g.waiting.Where((*waiting.Pod).IsDenied) {
		if g.denials[pod.UID] != nil {
			continue
		}
		g.denials[pod.UID] = &denials{
			pod:           types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
			lastAt:        now,
			lastNode:      judge.DeniedNode(pod.Pod),
			count:         1,
			holdsAreSpent: true,
			steering:      steering{written: pod.Status.NominatedNodeName},
		}
	}
	g.mu.Unlock()
	g.sweepSoon()
}

// planDenied works on a copy of each record, so that no review waits while we look at every node.
func (g *Gate) planDenied(cluster *assumptions, wishes *reconcile.Wishes, now time.Time) {
	g.mu.Lock()
	records := maps.Clone(g.denials)
	g.mu.Unlock()
	// Those that have a nominated node come first, so that their room is counted.
	nominatedFirst := func(a, b types.UID) int {
		return cmp.Or(cmp.Compare(records[b].nominated, records[a].nominated), cmp.Compare(a, b))
	}
	for _, uid := range slices.SortedFunc(maps.Keys(records), nominatedFirst) {
		d := *records[uid]
		pod, _ := g.Unbound(d.pod.Namespace, d.pod.Name, uid)
		if pod == nil || pod.DeletionTimestamp != nil {
			continue
		}
		if waits := g.waiting.Get(uid); waits != nil {
			g.planSteering(waits, &d, cluster, wishes, now)
		}
		g.mu.Lock()
		// A review may have replaced the record meanwhile, and then knows better.
		if g.denials[uid] == records[uid] {
			g.planRebinding(pod, &d, wishes, now)
			g.denials[uid] = &d
		}
		g.mu.Unlock()
	}
}
