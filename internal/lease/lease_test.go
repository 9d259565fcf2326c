package lease_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/preadmit/preadmit/internal/lease"
	"github.com/preadmit/preadmit/internal/timers"
)

// store is an API server with one Lease.
type store struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
}

// link is one replica's way to the store.
type link struct {
	coordinationclient.LeaseInterface
	*store
	isDown atomic.Bool
}

var errDown = errors.New("down")

func (l *link) Leases(string) coordinationclient.LeaseInterface { return l }

func (l *link) Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.isDown.Load():
		return nil, errDown
	case l.lease == nil:
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), "gate")
	default:
		return l.lease.DeepCopy(), nil
	}
}

func (l *link) Create(ctx context.Context, next *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.Update(ctx, next, metav1.UpdateOptions{})
}

func (l *link) Update(_ context.Context, next *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isDown.Load() {
		return nil, errDown
	}
	if l.lease == nil && next.ResourceVersion != "" || l.lease != nil && l.lease.ResourceVersion != next.ResourceVersion {
		return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), "gate", errors.New("modified"))
	}
	l.version++
	l.lease = next.DeepCopy()
	l.lease.ResourceVersion = strconv.Itoa(l.version)
	return l.lease.DeepCopy(), nil
}

func timing() lease.Timing {
	return lease.Timing{Duration: 10 * time.Second, RenewDeadline: 7 * time.Second, RetryPeriod: 500 * time.Millisecond}
}

// campaign returns the term, or nil if none is won within a minute, and how long that took.
func campaign(t *testing.T, l *link, identity string) (*lease.Term, time.Duration) {
	t.Helper()
	start := time.Now()
	ctx, giveUp := context.WithCancel(t.Context())
	timeout := time.AfterFunc(time.Minute, giveUp)
	defer timeout.Stop()
	term, _ := (&lease.Elector{Leases: l, Name: "gate", Identity: identity, Timing: timing(), Clock: timers.Wall{}}).Campaign(ctx)
	if term != nil {
		t.Cleanup(term.Resign)
	}
	return term, time.Since(start)
}

func TestWhenTheNextLeaderTakesOverAndWhatItInherits(t *testing.T) {
	for name, test := range map[string]struct {
		end      func(*lease.Term, *link)
		identity string
		wait     time.Duration
		note     string
	}{
		"the leader resigns": {end: func(term *lease.Term, _ *link) { term.Resign() }, identity: "second", wait: 0, note: "last"},
		"it is cut off":      {end: func(_ *lease.Term, l *link) { l.isDown.Store(true) }, identity: "second", wait: 10 * time.Second, note: "early"},
		"it restarts":        {end: func(_ *lease.Term, l *link) { l.isDown.Store(true) }, identity: "first", wait: 0, note: "early"},
	} {
		synctest.Test(t, func(t *testing.T) {
			first := &link{store: &store{}}
			term, _ := campaign(t, first, "first")
			term.HandOver(func() string { return "early" })
			time.Sleep(1200 * time.Millisecond)
			term.HandOver(func() string { return "last" })
			test.end(term, first)
			next, took := campaign(t, &link{store: first.store}, test.identity)
			if took != test.wait || next.Inherited != test.note {
				t.Errorf("%s: took over after %v with the note %q", name, took, next.Inherited)
			}
			if test.identity != "first" && (term.Holds() || term.Context.Err() == nil) {
				t.Errorf("%s: two replicas lead", name)
			}
		})
	}
}

func TestALeaderKeepsItsLeaseThroughAShortOutageAndPassesOnANoteThatItHasNotReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := &link{store: &store{}}
		term, _ := campaign(t, first, "first")
		term.HandOver(func() string { return "note" })
		first.isDown.Store(true)
		time.Sleep(6 * time.Second)
		first.isDown.Store(false)
		if rival, _ := campaign(t, &link{store: first.store}, "second"); rival != nil || !term.Holds() {
			t.Fatal("the leader has lost its Lease")
		}
		term.Resign()
		second, _ := campaign(t, first, "second")
		time.Sleep(time.Minute)
		second.Resign()
		if third, _ := campaign(t, first, "third"); third.Inherited != "note" {
			t.Errorf("the note is %q", third.Inherited)
		}
	})
}

func TestATermEndsSoonAfterItsLeaseIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := &link{store: &store{}}
		term, _ := campaign(t, first, "first")
		first.mu.Lock()
		first.lease = nil
		first.mu.Unlock()
		time.Sleep(1100 * time.Millisecond)
		if term.Holds() {
			t.Error("it still leads")
		}
	})
}

// During an upgrade, the last release's replicas use client-go on the same Lease.
func TestItSharesALeaseWithClientGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &link{store: &store{}}
		ours, _ := campaign(t, shared, "new")
		var theyLead atomic.Bool
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock:          &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Name: "gate"}, Client: shared, LockConfig: resourcelock.ResourceLockConfig{Identity: "old"}},
			LeaseDuration: timing().Duration, RenewDeadline: timing().RenewDeadline, RetryPeriod: timing().RetryPeriod, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { theyLead.Store(true) }, OnStoppedLeading: func() {}},
		})
		time.Sleep(time.Minute)
		if theyLead.Load() {
			t.Fatal("client-go took our Lease")
		}
		ours.Resign()
		time.Sleep(2 * time.Second)
		if again, _ := campaign(t, shared, "new"); again != nil || !theyLead.Load() {
			t.Fatal("client-go did not get the Lease, or did not keep it")
		}
		stop()
		if _, took := campaign(t, shared, "new"); took > time.Second {
			t.Errorf("we took over after %v", took)
		}
	})
}

type answersEverything struct{}

func (answersEverything) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

func TestTheFenceStopsOnlyTheWritesOfATermThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := &link{store: &store{}}
		term, _ := campaign(t, first, "first")
		// This stands for a frozen process, in which nothing has ended the context yet.
		unaware := context.WithoutCancel(term.Context)
		expect := func(ctx context.Context, method string, want error) {
			t.Helper()
			response, err := lease.Fence(answersEverything{}).RoundTrip(httptest.NewRequestWithContext(ctx, method, "/", nil))
			if err == nil {
				_ = response.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("%s gives %v, want %v", method, err, want)
			}
		}
		expect(unaware, http.MethodPatch, nil)
		first.isDown.Store(true)
		time.Sleep(timing().RenewDeadline)
		expect(unaware, http.MethodPatch, lease.ErrNotLeader)
		expect(unaware, http.MethodGet, nil)
		expect(t.Context(), http.MethodPatch, nil)
	})
}
