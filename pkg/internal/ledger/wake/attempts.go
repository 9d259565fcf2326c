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

// mostDenials bounds how many denied nodes one attempt leaves out.
const mostDenials = 16

// attempts is what is remembered of one pod from one attempt to the next.
type attempts struct {
	// held is how long holds have delayed the pod, not counting the present one.
	held time.Duration
	// heldSince is when the present hold began, or zero.
	heldSince time.Time
	// deniedOn has the nodes of the pod's unbroken run of denials.
	deniedOn []string
	// denials counts all that have been charged to its holds.
	denials int
}

// Begin ends the pod's wait, because a new attempt starts. It returns how long
// that wait was a hold, and the nodes that this attempt leaves out.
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
		ws.attempts[pod.UID] = attempts{held: past.held + heldFor, deniedOn: deniedOn, denials: past.denials}
	}
	return heldFor, deniedOn
}

// ChargeDenial counts the backoff after a denial as a hold, since the gate may have
// meant it as one. Otherwise the plugin and the gate could each hold a pod for MaxHold.
func (ws *Waits) ChargeDenial(uid types.UID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	past := ws.attempts[uid]
	past.held += time.Second << min(past.denials, 3)
	past.denials++
	ws.attempts[uid] = past
}

func (ws *Waits) startHold(c *judge.Candidate) {
	past := ws.attempts[c.UID]
	past.heldSince = c.Now
	ws.attempts[c.UID] = past
}

// HoldsEnd returns when the pod will have been held for maxHold in total, if it is held from now on.
func (ws *Waits) HoldsEnd(uid types.UID, maxHold time.Duration, now time.Time) time.Time {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	past := ws.attempts[uid]
	start := state.Earliest(now, past.heldSince)
	return start.Add(maxHold - past.held)
}

// Placed follows an attempt that has chosen a node. Holds on other nodes did not delay it, so they do not count.
func (ws *Waits) Placed(uid types.UID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.waits, uid)
	if past, tried := ws.attempts[uid]; tried {
		past.heldSince = time.Time{}
		ws.attempts[uid] = past
	}
}

// Forget drops all that is known of a pod that is bound or gone.
func (ws *Waits) Forget(uid types.UID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.forget(uid)
}

func (ws *Waits) forget(uid types.UID) {
	delete(ws.waits, uid)
	delete(ws.attempts, uid)
}
