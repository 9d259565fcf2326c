package ledger

import (
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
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
	l.eachNode(func(n *state.Node) {
		if n.Kubelet.IsVirtual() {
			return
		}
		scene := claims.Scene{State: l.state, Node: n, Now: now}
		for _, claim := range append(claims.On(scene), l.memory.Claims(scene)...) {
			if claim.Room != nil {
				cpu, bytes := claim.Room.Size()
				milliCPU, memory = milliCPU+cpu, memory+bytes
			}
		}
	})
	return milliCPU, memory
}

// Balance is for metrics.
func (l *Ledger) Balance(now time.Time) (b Balance) {
	b.HeldBackMilliCPU, b.HeldBackMemory = l.HeldBack(now)
	l.mu.RLock()
	defer l.mu.RUnlock()
	waiting := l.state.Waiting
	for uid := range l.state.Reservations {
		if p := l.state.Pods[uid]; p != nil && !p.IsBound() && !p.IsNominated() {
			waiting[p.Phase]--
		}
	}
	b.Reservations, b.Held, b.Refused = len(l.state.Reservations), waiting[state.Held], waiting[state.Refused]
	return b
}
