package gate

// A watch that has been cut off looks like a quiet cluster, and a gate that
// believed it would deny room that has long been free. So the gate reads back,
// from the API server, some of what it has just judged, and expects its watches
// to show the same soon after.

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

const (
	freshnessInterval = time.Second
	// mostLag is how far a watch may trail before the gate admits everything.
	mostLag = 3 * time.Second
	// mostExpectations bounds what piles up while a watch is dead. The oldest say enough.
	mostExpectations = 16
)

// witness is a review to read back. It has no pod for a creation.
type witness struct {
	namespace, pod, node string
	// suspect has the node read too, after a refusal or for an unknown node.
	suspect bool
}

// expectation is something that was true in the API server at a time.
type expectation struct {
	at  time.Time
	met func() bool
}

type freshness struct {
	client                  kubernetes.Interface
	boundTo                 func(node string) []types.UID
	podVersion, nodeVersion func() string

	mu           sync.Mutex
	next         *witness
	expectations []expectation
	// unreadableSince is set while the reading back itself fails.
	unreadableSince time.Time
}

// witness keeps one review for the next check, and prefers a suspect one.
func (f *freshness) witness(w witness) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil || w.suspect || !f.next.suspect {
		f.next = &w
	}
}

// lag returns how long a watch is known to have trailed.
func (f *freshness) lag(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.expectations) == 0 {
		return 0
	}
	return now.Sub(f.expectations[0].at)
}

// stale is also true while the API server does not answer, since then nobody can tell.
func (f *freshness) stale(now time.Time) bool {
	if f.lag(now) > mostLag {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.unreadableSince.IsZero() && now.Sub(f.unreadableSince) > mostLag
}

// check is called from one goroutine.
func (f *freshness) check(ctx context.Context, now time.Time) {
	f.mu.Lock()
	w, open := f.next, slices.Clone(f.expectations)
	f.next = nil
	f.mu.Unlock()

	var err error
	if w != nil {
		ctx, cancel := context.WithTimeout(ctx, freshnessInterval)
		defer cancel()
		var met func() bool
		if met, err = f.readBack(ctx, *w); err != nil {
			f.witness(*w)
		} else if len(open) < mostExpectations {
			open = append(open, expectation{now, met})
		}
	}
	open = slices.DeleteFunc(open, func(e expectation) bool { return e.met() })

	f.mu.Lock()
	defer f.mu.Unlock()
	f.expectations = open
	if err == nil {
		f.unreadableSince = time.Time{}
	} else if f.unreadableSince.IsZero() {
		f.unreadableSince = now
	}
}

func (f *freshness) readBack(ctx context.Context, w witness) (met func() bool, _ error) {
	var podVersion, nodeVersion string
	var gone []types.UID
	if w.pod != "" {
		if pod, err := f.client.CoreV1().Pods(w.namespace).Get(ctx, w.pod, metav1.GetOptions{}); err == nil && !podutil.IsPodTerminal(pod) {
			podVersion = pod.ResourceVersion
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if w.suspect {
		if node, err := f.client.CoreV1().Nodes().Get(ctx, w.node, metav1.GetOptions{}); err == nil {
			nodeVersion = node.ResourceVersion
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
		believed := f.boundTo(w.node)
		there, err := livePodsOn(ctx, f.client, w.node)
		if err != nil {
			return nil, err
		}
		gone = slices.DeleteFunc(believed, func(uid types.UID) bool { return slices.Contains(there, uid) })
	}
	return func() bool {
		return reached(f.podVersion(), podVersion) && reached(f.nodeVersion(), nodeVersion) &&
			!slices.ContainsFunc(f.boundTo(w.node), func(uid types.UID) bool { return slices.Contains(gone, uid) })
	}, nil
}

// reached is true if the versions cannot be compared, as when want is empty.
func reached(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return err != nil || order >= 0
}
