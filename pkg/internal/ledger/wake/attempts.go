package wake

// Two things outlast one attempt of a pod: how long it has been held, and which
// nodes the gate has denied it. A scheduler forgets a denial and picks the same
// node again, so the pod's next attempt leaves those nodes out.
//
// Bound: holds delay a pod by MaxHold in total. If the attempt after a denial
// fails, the pod is woken at once and may try those nodes again.

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const mostDenials = 16

type attempts struct {
	held      time.Duration
	heldSince time.Time // zero unless the pod is being held
	// deniedOn is the nodes of its unbroken run of denials.
	deniedOn []string
}

// Begin ends the pod's wait. It returns how long that was a hold, and the nodes to leave out.
func (ws *Waits) Begin(pod *v1.Pod, exists bool, now time.Time) (heldFor time.Duration, deniedOn []string) {
	denied := judge.DeniedNode(pod)
	wasDenied := exists && denied != ""
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.waits, pod.UID)
	past, tried := ws.attempts[pod.UID]
	if !past.heldSince.IsZero() {
		heldFor = now.Sub(past.heldSince)
	}
	if wasDenied {
		deniedOn = past.deniedOn
		if !slices.Contains(deniedOn, denied) {
			deniedOn = state.AppendBounded(slices.Clone(deniedOn), denied, mostDenials)
		}
	}
	if tried || wasDenied {
		ws.attempts[pod.UID] = attempts{held: past.held + heldFor, deniedOn: deniedOn}
	}
	return heldFor, deniedOn
}

func (ws *Waits) startHold(c *judge.Candidate) {
	past := ws.attempts[c.UID]
	past.heldSince = c.Now
	ws.attempts[c.UID] = past
}

// HoldsEnd returns when the pod will have been held for so long, if held from now on.
func (ws *Waits) HoldsEnd(uid types.UID, most time.Duration, now time.Time) time.Time {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	past := ws.attempts[uid]
	return state.Earliest(now, past.heldSince).Add(most - past.held)
}

// Placed is for an attempt that has chosen a node. Holds on the others delayed nothing.
func (ws *Waits) Placed(uid types.UID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.waits, uid)
	if past, tried := ws.attempts[uid]; tried {
		past.heldSince = time.Time{}
		ws.attempts[uid] = past
	}
}

// Forget is for a pod that is bound or gone.
func (ws *Waits) Forget(uid types.UID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.end(uid, false)
}

func (ws *Waits) end(uid types.UID, willTryAgain bool) {
	if delete(ws.waits, uid); !willTryAgain {
		delete(ws.attempts, uid)
	}
}
