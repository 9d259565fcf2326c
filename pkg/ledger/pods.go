package ledger

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/preadmit/preadmit/pkg/admission"
)

// podEntry is a pod, and where the ledger has filed it.
type podEntry struct {
	pod  *v1.Pod
	cost *admission.Pod // nil for one of our own that is only queued
	// since is when the pod was first seen.
	since time.Time

	account *account // the node it is bound to or meant for
	flight  *flight  // its kind, if it is a rival that could land anywhere
	phase   rivalPhase
}

// SetPod records a new or changed pod that is not terminal.
func (l *Ledger) SetPod(pod *v1.Pod, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, old := &podEntry{pod: pod, since: at}, l.pods[pod.UID]
	l.pods[pod.UID] = entry
	if old != nil {
		entry.since = old.since
		l.unfile(old, at)
	}
	if pod.Spec.NodeName != "" {
		l.fileBound(entry, old, at)
	} else {
		l.fileUnbound(entry, old, at)
	}
	if old != nil && old.account != nil && old.account != entry.account {
		l.settle(old.account, at)
	}
	if entry.account != nil {
		l.settle(entry.account, at)
	}
}

// ForgetPod records that a pod was deleted or became terminal.
func (l *Ledger) ForgetPod(uid types.UID, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopWaiting(uid)
	l.release(uid, at)
	entry, ok := l.pods[uid]
	if !ok {
		return
	}
	delete(l.pods, uid)
	l.unfile(entry, at)
	if a := entry.account; a != nil {
		if entry.pod.Spec.NodeName != "" {
			a.openedAt = at
			l.noteLostMirror(a, entry, at)
		}
		l.settle(a, at)
	}
}

func (l *Ledger) fileBound(entry, old *podEntry, at time.Time) {
	uid, a := entry.pod.UID, l.account(entry.pod.Spec.NodeName)
	entry.cost, entry.account = admission.NewPod(entry.pod), a
	a.bound[uid] = entry
	l.release(uid, at)
	l.stopWaiting(uid)
	l.addDaemonPod(a, entry)
	a.addMirror(entry)
	switch {
	case old == nil:
	case old.flight != nil:
		old.flight.landed(at)
	case old.pod.Spec.NodeName != "" && entry.cost.CostsLessThan(old.cost):
		a.openedAt = at
	}
}

func (l *Ledger) fileUnbound(entry, old *podEntry, at time.Time) {
	pod := entry.pod
	rival := !l.ownSchedulers.Has(pod.Spec.SchedulerName) && seeksPlace(pod)
	var target string
	if daemonSetOf(pod) != "" {
		target, _ = daemonutil.GetTargetNodeName(pod) // without one it is an ordinary pod
	}
	if target == "" && rival {
		target = pod.Status.NominatedNodeName
	}
	switch {
	case target != "":
		entry.cost, entry.account = admission.NewPod(pod), l.account(target)
		entry.account.expected[pod.UID] = entry
		l.addDaemonPod(entry.account, entry)
	case rival:
		entry.cost = admission.NewPod(pod)
		l.flights.add(entry, old, at)
		l.flights.revision = l.advance(at)
	}
}

func (l *Ledger) unfile(entry *podEntry, at time.Time) {
	if entry.flight != nil {
		entry.flight.count[entry.phase]--
		l.flights.revision = l.advance(at)
	}
	if a := entry.account; a != nil {
		delete(a.bound, entry.pod.UID)
		delete(a.expected, entry.pod.UID)
		l.removeDaemonPod(a, entry, at)
		a.removeMirror(entry)
	}
}

// settle ends a change to an account's pods.
func (l *Ledger) settle(a *account, at time.Time) {
	l.refreshPool(a.pool, at)
	l.touch(a, at)
}

// seeksPlace reports whether some scheduler may bind the unbound pod.
func seeksPlace(pod *v1.Pod) bool {
	return pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
}
