package ledger

import (
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Balance sums up the ledger at one moment, for metrics.
type Balance struct {
	// Reservations counts our own pods between their placement and their binding.
	Reservations int
	// HeldBackMilliCPU and HeldBackMemory are the room of all claims.
	HeldBackMilliCPU, HeldBackMemory int64
	// Held counts our unbound pods that a hold kept off some node in their last attempt.
	Held int
	// Refused counts those that a refusal of another kind did.
	Refused int
}

// HeldBack returns the room that is kept for pods that are not on their nodes.
func (l *Ledger) HeldBack(now time.Time) (milliCPU, memory int64) {
	l.eachNode(func(n *state.Node) {
		if n.Kubelet.IsVirtual() {
			return
		}
		scene := claims.Scene{State: l.state, Node: n, Now: now}
		for _, claim := range slices.Concat(claims.On(scene), l.memory.Claims(scene)) {
			if claim.Room == nil {
				continue
			}
			claimedCPU, claimedMemory := claim.Room.Size()
			milliCPU += claimedCPU
			memory += claimedMemory
		}
	})
	return milliCPU, memory
}

// Balance returns the sums as they are now.
func (l *Ledger) Balance(now time.Time) Balance {
	var b Balance
	b.HeldBackMilliCPU, b.HeldBackMemory = l.HeldBack(now)

	l.mu.RLock()
	defer l.mu.RUnlock()
	// A reserved pod still has the condition of its last failed attempt, but no longer waits.
	waiting := l.state.Waiting
	for uid := range l.state.Reservations {
		p := l.state.Pods[uid]
		if p != nil && !p.IsBound() && !p.IsNominated() {
			waiting[p.Phase]--
		}
	}
	b.Reservations = len(l.state.Reservations)
	b.Held = waiting[state.Held]
	b.Refused = waiting[state.Refused]
	return b
}
