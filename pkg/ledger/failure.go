package ledger

// Some causes only a rejection shows. Whoever may write pods/status is trusted
// to report them truly.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

const mostEarlyFailures = 128

// Failure is a pod that failed on its node.
type Failure struct {
	UID  types.UID
	Node string
	// Failure is nil unless the kubelet rejected the pod.
	*admission.Failure
	// Preempted says that the kubelet killed it for a critical pod.
	Preempted bool
	// At is when it failed. Past says that this was before the ledger started.
	At   time.Time
	Past bool
}

// Fail learns from a failed pod. Give it past failures oldest first, once the
// nodes and live pods are known.
func (l *Ledger) Fail(f Failure, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[f.Node]
	if a == nil || a.node == nil || f.Past && (f.At.Before(a.changedAt) || now.Sub(f.At) > 2*l.args.MaxRejectionBackoff.Duration) {
		return
	}
	if f.Failure != nil && f.Shows != admission.Usage && f.Trait.Kind != admission.TraitHostPorts {
		l.learn(a, f, now)
	}
	if d := a.departureOf(f.UID); d != nil || f.Past {
		l.compareBooks(a, f, d)
	} else {
		// The watch of live pods is behind, and so is what it shows of the node.
		a.earlyFailures = slices.DeleteFunc(a.earlyFailures, func(old Failure) bool { return now.Sub(old.At) > verdictTimeout })
		a.earlyFailures = append(a.earlyFailures[max(len(a.earlyFailures)+1-mostEarlyFailures, 0):], f)
	}
	l.touch(a, now)
}

// catchUp follows a pod's departure, and reports whether its rejection has been seen.
func (l *Ledger) catchUp(a *account, uid types.UID) (rejected bool) {
	i := slices.IndexFunc(a.earlyFailures, func(f Failure) bool { return f.UID == uid })
	if d := a.departureOf(uid); i >= 0 && d != nil && a.node != nil {
		l.compareBooks(a, a.earlyFailures[i], d)
		rejected = a.earlyFailures[i].Failure != nil
		a.earlyFailures = slices.Delete(a.earlyFailures, i, i+1)
	}
	return rejected
}

// compareBooks looks for what the kubelet counted and the API did not show. d is
// the pod's departure, or nil for a past failure.
func (l *Ledger) compareBooks(a *account, f Failure, d *departure) {
	if d != nil {
		d.heldUntil, d.preempted, d.rejected = time.Time{}, f.Preempted, f.Failure != nil && !d.admitted
		if f.Preempted && a.mirroredIn < d.leftIn {
			d.heldUntil = d.at.Add(l.args.MaxHold.Duration)
		}
	}
	if f.Failure != nil && f.Shows == admission.Crowding && d != nil && slices.ContainsFunc(a.departures, func(other *departure) bool {
		return other.uid != d.uid && other.admitted && other.leftIn > d.boundIn
	}) {
		a.easeCrowding(f.At) // what crowded it out may have left already
	}
	// A restarted kubelet judges its running pods again, and counts only some of them each time.
	if f.Failure == nil || d != nil && d.admitted {
		return
	}
	visible := a.booksBefore(d)
	switch {
	case f.SawLess(&visible):
		stale := *f.Failure
		stale.Shows, f.Failure = admission.Staleness, &stale
		l.learn(a, f, f.At)
	case f.Shows == admission.Usage:
		l.oweUnseen(a, f, d, f.UsedOf(&visible)-visible.Used(f.Resource))
	case f.Trait.Kind == admission.TraitHostPorts && !visible.HoldsPortOf(f.Pod):
		l.learn(a, f, f.At)
	}
}

// booksBefore counts the pods that the API showed and the kubelet may have had
// when it judged the departed one. In doubt a pod counts, so that no debt is made up.
func (a *account) booksBefore(judged *departure) admission.Node {
	books := a.empty
	for _, entry := range a.bound {
		if judged == nil || entry.staticPod != "" || entry.boundIn < judged.boundIn || entry.admitted && judged.mayFollow(entry.Resident) {
			books.AddBound(entry.cost)
		}
	}
	for _, d := range a.departures {
		if judged != nil && d.uid != judged.uid && !d.rejected && d.leftIn > judged.boundIn &&
			(d.boundIn < judged.boundIn || d.admitted && judged.mayFollow(d.Resident)) {
			books.AddBound(d.cost)
		}
	}
	return books
}

// mayFollow reports whether a kubelet that gets both pods in one batch may take
// the other first. It sorts them by their creation, in whole seconds.
func (r *Resident) mayFollow(other *Resident) bool { return other.created <= r.created }
