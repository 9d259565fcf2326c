package ledger

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// nominationLag is how far apart a victim's eviction and its preemptor's nomination may show.
const nominationLag = 5 * time.Second

type victim struct {
	uid  types.UID
	node string
}

// Preempting records that a victim is about to be evicted for one of our pods.
func (l *Ledger) Preempting(preemptor types.UID, evicted *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The entry is deleted when the preemptor is bound or gone, so the ledger must know that pod.
	if p := l.state.Pods[preemptor]; p != nil && !p.IsBound() {
		l.victims[preemptor] = victim{uid: evicted.UID, node: evicted.Spec.NodeName}
	}
}

// LastVictim returns the pod that was last evicted for a preemptor that still waits, and its node.
func (l *Ledger) LastVictim(preemptor types.UID) (evicted types.UID, nodeName string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	last := l.victims[preemptor]
	return last.uid, last.node
}

// withNomination returns the pod with the nomination that its last eviction implies.
// A preemptor can be tried again before the watch shows that.
func (l *Ledger) withNomination(pod *v1.Pod) *v1.Pod {
	_, nodeName := l.LastVictim(pod.UID)
	if nodeName == "" || pod.Status.NominatedNodeName != "" {
		return pod
	}
	nominated := *pod
	nominated.Status.NominatedNodeName = nodeName
	return &nominated
}

// HasPreempted reports whether a pod is nominated to a node on which its scheduler has evicted a pod for it.
// A scheduler also nominates a pod whose binding is merely slow.
func (l *Ledger) HasPreempted(uid types.UID, nodeName string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	p := l.state.Pods[uid]
	if p == nil || !p.IsNominated() || p.On.Name != nodeName {
		return false
	}
	return p.On.PreemptedAt.After(p.PlacedAt.Add(-nominationLag))
}
