package ledger

// An arbiter sees every scheduler's bindings before they land, and the writes
// that bypass schedulers too. Nothing tells it when a write fails.
//
// Bound: what it books ends when the watch shows the outcome, or at the
// deadline that it was booked with.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Write is a binding, or the creation of a pod with its nodeName.
type Write struct {
	Pod  *v1.Pod
	Cost *admission.Pod
	Node string
	// Unstoppable has the room booked even if the pod is refused.
	Unstoppable bool
	// Lapses is when to assume that the write failed.
	Lapses time.Time
}

// OwnAll is Own for every scheduler, so that no pod is a rival.
func (l *Ledger) OwnAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ownsAll = true
}

// Arbitrate judges a binding, and books its room in the same step.
func (l *Ledger) Arbitrate(w Write, now time.Time) *Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.presumeSchedulable(w, now)
	c := l.begin(w.Pod, w.Cost, now)
	c.deniedOn = nil
	var refusal *Refusal
	if s := l.drawOwn(w.Node, w.Pod.UID, now); s != nil {
		refusal = s.Judge(c)
	}
	if refusal == nil || w.Unstoppable {
		l.book(c, w.Pod, w.Node, now, w.Lapses)
	} else if refusal.Cause.IsHold() {
		l.wait(c, refusal)
	}
	return refusal
}

// presumeSchedulable is for a scheduler that has seen a node's start-up taints
// go before the ledger has. The node's debts run from that moment, once.
func (l *Ledger) presumeSchedulable(w Write, now time.Time) {
	a := l.accounts[w.Node]
	if a == nil || a.node == nil || a.presumed || l.schedulable(a.node) {
		return
	}
	if p := placementOf(w.Pod); !p.allows(a.node, nil) {
		a.presumed, a.schedulableSince = true, now
		if !a.everSchedulable {
			a.joined = now
		}
		l.touch(a, now)
	}
}

// Bypass books a pod that is created with its nodeName. It is refused for what
// the kubelet cannot run and for the pods that are there or on their way, but
// never for a debt or a hold.
//
// overtaken lists the pods on their way that it could push out by landing first.
func (l *Ledger) Bypass(w Write, now time.Time) (refusal *Refusal, overtaken []types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &Candidate{pod: w.Pod, cost: w.Cost, needs: admission.NeedsOf(w.Pod), exempt: true, now: now}
	if s := l.drawOwn(w.Node, w.Pod.UID, now); s != nil {
		if refusal = s.Judge(c); refusal != nil && refusal.Cause.IsAboutRoom() {
			overtaken = l.accounts[w.Node].reservedBut(w.Pod.UID)
			if refusal.Cause != Occupied {
				refusal = nil
			}
		}
	}
	if refusal == nil || w.Unstoppable {
		l.book(c, w.Pod, w.Node, now, w.Lapses)
	}
	return refusal, overtaken
}

// growth is a resize that has been allowed, and that the watch has not shown.
type growth struct {
	generation int64
	cost       *admission.Pod
	lapses     time.Time
}

// Grow counts a bound pod at its new size until the watch shows that.
//
// overtaken lists the pods on their way that it could push out by landing first.
func (l *Ledger) Grow(resized *v1.Pod, now, lapses time.Time) (overtaken []types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	cost := admission.NewPod(resized)
	if earlier, ok := l.growths[resized.UID]; ok && earlier.generation < resized.Generation {
		cost = cost.AtLeast(earlier.cost)
	}
	l.growths[resized.UID] = growth{resized.Generation, cost, lapses}
	a := l.accounts[resized.Spec.NodeName]
	if a == nil {
		return nil
	}
	l.touch(a, now)
	for uid, entry := range a.reserved {
		if s := l.drawOwn(a.name, uid, now); s != nil && uid != resized.UID && s.kubelet.Admit(entry.cost, nil) != nil {
			return a.reservedBut(resized.UID)
		}
	}
	return nil
}

// grown returns the pod at the size that it may have by now.
func (l *Ledger) grown(r *Resident) *Resident {
	g, growing := l.growths[r.uid]
	if !growing || r.generation >= g.generation {
		return r
	}
	larger := *r
	larger.cost = r.cost.AtLeast(g.cost)
	return &larger
}

func (a *account) reservedBut(except types.UID) (uids []types.UID) {
	for uid := range a.reserved {
		if uid != except {
			uids = append(uids, uid)
		}
	}
	return uids
}

// Reserved reports whether the pod's write has yet to be seen or to lapse.
func (l *Ledger) Reserved(uid types.UID) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.reservations[uid] != nil
}

// Lapse ends what is past its deadline. It returns how many reservations that
// was, and whether anything is left to lapse later.
func (l *Ledger) Lapse(now time.Time) (lapsed int, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, a := range l.reservations {
		if deadline := a.reserved[uid].lapses; !deadline.IsZero() && !now.Before(deadline) {
			l.abandon(uid, now)
			lapsed++
		}
	}
	for uid, g := range l.growths {
		if !now.Before(g.lapses) {
			delete(l.growths, uid)
			if entry := l.pods[uid]; entry != nil && entry.account != nil {
				l.touch(entry.account, now)
			}
		}
	}
	return lapsed, len(l.reservations)+len(l.growths) > 0
}

// BoundTo lists the pods that the watch shows on a node.
func (l *Ledger) BoundTo(nodeName string) (uids []types.UID) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if a := l.accounts[nodeName]; a != nil {
		for uid := range a.bound {
			uids = append(uids, uid)
		}
	}
	return uids
}
