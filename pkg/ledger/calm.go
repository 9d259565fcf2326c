package ledger

// Most of the time no node owes anything and no pod has overhead. Stock filters
// then count as the kubelets do, and judging each node again would only cost time.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// smallSet is the most that a set may have held and still be quick to range over. A map never shrinks.
const smallSet = 32

// StockSuffices reports whether the ledger knows nothing that stock filters do
// not, so that it is enough to judge the node that they choose. It is true only
// for a first attempt, so that a pod that is refused there gets a full look next.
func (l *Ledger) StockSuffices(c *Candidate) bool {
	_, tried := podutil.GetPodCondition(&c.pod.Status, v1.PodScheduled)
	if tried != nil || !c.cost.IsPlain() || !c.ordinary || len(c.rivals.flying) > 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.withOverhead > 0 || l.holdClocks[c.pod.UID] != (holdClock{}) || len(c.rivals.parked) > 0 && c.now.Before(l.openedAt.Add(wakeWindow)) {
		return false
	}
	checked := len(l.unchecked)
	for a := range l.unchecked {
		if l.isNotable(a, c.now) {
			return false
		}
		delete(l.unchecked, a) // only a change can give it a claim, and that puts it back
	}
	if checked > smallSet {
		l.unchecked = sets.New[*account]()
	}
	return true
}

func (l *Ledger) isNotable(a *account, now time.Time) bool {
	for _, entry := range a.reserved {
		if entry.cost.HasOverhead() {
			return true
		}
	}
	// Stock preemption would take a mirror pod for a victim.
	for _, mirror := range a.mirrors {
		if mirror.pod != nil && corev1helpers.PodPriority(mirror.pod) < scheduling.SystemCriticalPriority {
			return true
		}
	}
	// It would also evict pods for one that the node then refuses.
	s := Statement{runs: a.runs, bans: a.bans(now), staleViews: a.staleViews(now)}
	return len(l.claimsOn(a, nil, now)) > 0 || a.node != nil && s.concernsOrdinaryPods(now)
}

// roomOpened notes the kind of event that wakes every scheduler's parked pods.
func (l *Ledger) roomOpened(a *account, at time.Time) {
	a.openedAt, l.openedAt = at, latest(l.openedAt, at)
}
