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
	*Resident         // without a cost for one of our own that is only queued
	pod       *v1.Pod // nil for a bound pod that was given only as a Resident
	// since is when the pod was first seen.
	since time.Time
	// placedAt is when it was first seen on its node or meant for it, and boundIn the revision of its binding.
	placedAt time.Time
	boundIn  uint64

	account *account // the node it is bound to or meant for
	flight  *flight  // its kind, if it is a rival that could land anywhere
	phase   rivalPhase
}

// SetPod records a new or changed pod that is not terminal.
func (l *Ledger) SetPod(pod *v1.Pod, at time.Time) {
	if pod.Spec.NodeName != "" {
		l.set(&podEntry{Resident: ResidentOf(pod), pod: pod, since: at}, at)
	} else {
		l.set(&podEntry{Resident: residentOf(pod, nil), pod: pod, since: at}, at)
	}
}

// SetResident is SetPod for a bound pod, for a caller that does not keep pods.
func (l *Ledger) SetResident(r *Resident, at time.Time) { l.set(&podEntry{Resident: r, since: at}, at) }

func (l *Ledger) set(entry *podEntry, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.pods[entry.uid]
	l.pods[entry.uid] = entry
	if old != nil {
		entry.since = old.since
		l.unfile(old, at)
	}
	if entry.node != "" {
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
func (l *Ledger) ForgetPod(uid types.UID, at time.Time) { l.forget(uid, false, at) }

func (l *Ledger) forget(uid types.UID, mayHaveFailed bool, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopWaiting(uid)
	l.abandon(uid, at)
	entry, ok := l.pods[uid]
	if !ok {
		return
	}
	delete(l.pods, uid)
	a := entry.account
	if entry.node != "" {
		a.noteFreed(entry)
	}
	l.unfile(entry, at)
	if entry.node != "" {
		l.roomOpened(a, at)
		l.noteLostMirror(a, entry, at)
		l.noteDeparture(a, entry, mayHaveFailed, at)
		l.endProbes(a, uid, at, at.Add(verdictLag))
		if rejected := l.catchUp(a, uid); entry.admitted && !rejected {
			a.easeCrowding(at)
		}
	}
	if a != nil {
		l.settle(a, at)
	}
}

func (l *Ledger) fileBound(entry, old *podEntry, at time.Time) {
	uid, a := entry.uid, l.account(entry.node)
	entry.account = a
	if a.bound[uid] = entry; entry.pod != nil {
		a.versions[entry.pod] = entry.Resident
	}
	if entry.cost.HasOverhead() {
		l.withOverhead++
	}
	l.release(uid, at)
	l.stopWaiting(uid)
	l.addDaemonPod(a, entry)
	a.addMirror(entry)
	l.noteArrival(a, entry, old, at)
	switch {
	case old == nil:
	case old.flight != nil:
		old.flight.landed(at)
	case old.node != "" && entry.cost.CostsLessThan(old.cost):
		l.roomOpened(a, at)
		l.noteDeparture(a, old, false, at)
	}
}

// noteArrival follows a bound pod from its binding to its kubelet's yes.
func (l *Ledger) noteArrival(a *account, entry, old *podEntry, at time.Time) {
	arrived := old == nil || old.node == ""
	if arrived {
		entry.placedAt, entry.boundIn = at, l.advance(at)
	} else {
		entry.placedAt, entry.boundIn = old.placedAt, old.boundIn
	}
	switch {
	case entry.staticPod != "" && arrived:
		a.mirroredIn = entry.boundIn
		a.endPreemptionHolds()
		a.explainUnseen(entry)
	case entry.staticPod == "" && entry.admitted && (arrived || !old.admitted):
		a.explainUnseen(entry)
		l.noteAdmitted(a, entry, at)
	case entry.running && !arrived && !old.running:
		l.noteAdmitted(a, entry, at)
	}
}

func (l *Ledger) fileUnbound(entry, old *podEntry, at time.Time) {
	pod := entry.pod
	rival := !l.owns(pod.Spec.SchedulerName) && seeksPlace(pod)
	var target string
	if entry.daemonSet != "" {
		target, _ = daemonutil.GetTargetNodeName(pod) // without one it is an ordinary pod
	}
	if target == "" && (rival || l.ownsAll) {
		target = pod.Status.NominatedNodeName
	}
	switch {
	case target != "":
		entry.cost, entry.account = admission.NewPod(pod), l.account(target)
		entry.account.expected[pod.UID], entry.placedAt = entry, at
		if old != nil && old.account == entry.account {
			entry.placedAt = old.placedAt
		}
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
	if entry.node != "" && entry.cost.HasOverhead() {
		l.withOverhead--
	}
	if a := entry.account; a != nil {
		delete(a.bound, entry.uid)
		delete(a.versions, entry.pod)
		delete(a.expected, entry.uid)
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
