package ledger

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Balance is the ledger at one moment, in sums.
type Balance struct {
	// Reservations counts our own pods between placement and binding.
	Reservations int
	// The room that is kept for pods that are not on their nodes, and on nodes that settle.
	HeldBackMilliCPU, HeldBackMemory int64
	// Held and Refused count our unbound pods whose last attempt failed with a
	// node that only a hold, or only a debt or the kubelet's count, kept them from.
	Held, Refused int
}

// HeldBack returns the room that is kept for pods that are not on their nodes.
func (l *Ledger) HeldBack(now time.Time) (milliCPU, memory int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for a := range l.unchecked {
		if a.node == nil {
			continue
		}
		for _, c := range l.claimsOn(a, nil, now) {
			cpu, bytes := c.pod.Size()
			milliCPU, memory = milliCPU+cpu, memory+bytes
		}
	}
	return milliCPU, memory
}

// Balance reads every pod. It is for metrics.
func (l *Ledger) Balance(now time.Time) Balance {
	var b Balance
	b.HeldBackMilliCPU, b.HeldBackMemory = l.HeldBack(now)
	l.mu.RLock()
	defer l.mu.RUnlock()
	b.Reservations = len(l.reservations)
	// The pods' own conditions say it, so the count survives a restart.
	for uid, entry := range l.pods {
		pod := entry.pod
		if entry.node != "" || pod.Status.NominatedNodeName != "" || l.reservations[uid] != nil || !l.owns(pod.Spec.SchedulerName) {
			continue
		}
		switch _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); {
		case scheduled == nil:
		case strings.Contains(scheduled.Message, onHold):
			b.Held++
		case strings.Contains(scheduled.Message, wouldReject):
			b.Refused++
		}
	}
	return b
}
