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

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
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
	refused              bool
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

// witness keeps one review for the next check, and prefers a refusal.
func (f *freshness) witness(w witness) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil || w.refused || !f.next.refused {
		f.next = &w
	}
}

// staleFor returns how long the cache has been too far behind, or zero.
func (f *freshness) staleFor(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	since := f.unreadableSince
	if len(f.expectations) > 0 && (since.IsZero() || f.expectations[0].at.Before(since)) {
		since = f.expectations[0].at
	}
	if since.IsZero() {
		return 0
	}
	return max(now.Sub(since)-mostLag, 0)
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
	if w.refused {
		if node, err := f.client.CoreV1().Nodes().Get(ctx, w.node, metav1.GetOptions{}); err == nil {
			nodeVersion = node.ResourceVersion
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
		believed := f.boundTo(w.node)
		there, err := f.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", w.node).String() + "," + livePods,
		})
		if err != nil {
			return nil, err
		}
		gone = slices.DeleteFunc(believed, func(uid types.UID) bool {
			return slices.ContainsFunc(there.Items, func(pod v1.Pod) bool { return pod.UID == uid })
		})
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
