// Package lease elects one leader among a program's replicas, through a Lease.
//
// It follows the protocol of client-go's leaderelection, so the two can share a Lease.
// It is here for three things that client-go lacks: a clock that a simulator can
// supply, a note that one leader hands to the next, and a fence against the writes
// of a leader that has been frozen beyond its term.
//
// No replica compares its clock with another's. Each measures only how long it has
// itself waited, so a clock that is wrong by a fixed amount does no harm.
package lease

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/timers"
)

// noteAnnotation holds the leader's note to its successor. Replicas of different releases meet, so it must not change.
const noteAnnotation = "preadmit.io/in-flight"

// Timing has the same meaning as the three settings of client-go.
type Timing struct {
	// Duration is how long a standby waits for a renewal before it takes over.
	Duration time.Duration
	// RenewDeadline is how long a leader goes on without a renewal. The rest of Duration lets its last writes land.
	RenewDeadline time.Duration
	// RetryPeriod is the time between two renewals, and between two looks by a standby.
	RetryPeriod time.Duration
}

// Elector is one replica's part in the election.
type Elector struct {
	Leases coordinationclient.LeaseInterface
	// Name is the Lease's, and Identity the replica's.
	Name, Identity string
	Timing
	Clock timers.Sleeper
}

// sighting is a version of the Lease, and when this replica first saw it.
type sighting struct {
	version string
	at      time.Time
}

// Campaign blocks until this replica leads, or until ctx ends. The caller must Resign the term in the end.
func (e *Elector) Campaign(ctx context.Context) (*Term, error) {
	var last sighting
	isFailing := false
	for ctx.Err() == nil {
		term, err := e.tryToWin(ctx, &last)
		if term != nil {
			return term, nil
		}
		lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if err != nil && !lostRace && !isFailing && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot take part in the election; will keep trying", "lease", e.Name)
		}
		isFailing = err != nil
		if err := e.Clock.Sleep(ctx, e.RetryPeriod); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// tryToWin returns nil and no error while another replica leads.
func (e *Elector) tryToWin(ctx context.Context, last *sighting) (*Term, error) {
	requests, cancel := e.attempt(ctx)
	defer cancel()
	current, err := e.Leases.Get(requests, e.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		current = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}
	} else if err != nil {
		return nil, err
	}

	now := e.Clock.Now()
	if last.at.IsZero() || current.ResourceVersion != last.version {
		*last = sighting{version: current.ResourceVersion, at: now}
	}
	if !e.mayTake(current, now.Sub(last.at)) {
		return nil, nil
	}

	won := e.taken(current, now)
	if apierrors.IsNotFound(err) {
		won, err = e.Leases.Create(requests, won, metav1.CreateOptions{})
	} else {
		won, err = e.Leases.Update(requests, won, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return e.beginTerm(ctx, won, now), nil
}

// attempt bounds the requests of one try, so that one that hangs leaves time for another.
func (e *Elector) attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	return timers.WithTimeout(ctx, e.Clock, e.RenewDeadline/2)
}

// mayTake lets a restarted container, which has the same identity, take its Lease back at once.
func (e *Elector) mayTake(lease *coordinationv1.Lease, unchangedFor time.Duration) bool {
	holder := HolderOf(lease)
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return holder == "" || holder == e.Identity || unchangedFor >= duration
}

// taken returns the Lease as this replica would hold it. The last leader's note stays.
func (e *Elector) taken(lease *coordinationv1.Lease, now time.Time) *coordinationv1.Lease {
	transitions := ptr.Deref(lease.Spec.LeaseTransitions, 0)
	if lease.Spec.AcquireTime != nil && HolderOf(lease) != e.Identity {
		transitions++
	}
	lease = lease.DeepCopy()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(e.Identity),
		LeaseDurationSeconds: new(int32(e.Duration.Seconds())),
		AcquireTime:          new(metav1.NewMicroTime(now)),
		RenewTime:            new(metav1.NewMicroTime(now)),
		LeaseTransitions:     new(transitions),
	}
	return lease
}

// HolderOf returns the identity of the replica that last led, or "" if it has resigned.
func HolderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
