package replica

// A watch that has been cut off looks like a quiet cluster, and a gate that
// believed it would deny room that has long been free. So the gate reads back,
// from the API server, some of what it has just judged, and expects its watches
// to show the same soon after.
//
// Bound: the gate stops judging mostLag after it has read something that its watches do not show.

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/timers"
)

const (
	checkInterval = time.Second
	// mostLag is how far a watch may trail before the gate admits everything.
	mostLag = 3 * time.Second
	// mostExpectations bounds what piles up while a watch is dead. The oldest say enough.
	mostExpectations = 16
)

// sample is a review to read back. It has no pod for a creation.
type sample struct {
	namespace, pod, node string
	// isSuspect has the node and its pods read too. It follows a refusal, or a node that the watch lacks.
	isSuspect bool
}

// expectation is what the API server showed at one time, and the watches must come to show.
type expectation struct {
	at                      time.Time
	podVersion, nodeVersion string
	// gone lists the pods that the watch showed on the node, and the API server did not.
	node string
	gone []types.UID
}

// freshness is safe for concurrent use.
type freshness struct {
	client kubernetes.Interface
	clock  timers.Clock
	// These say what the watches have shown.
	boundTo                 func(node string) []types.UID
	podVersion, nodeVersion func() string

	mu           sync.Mutex
	next         *sample
	expectations []expectation
	// unreadableSince is set while the reading back itself fails.
	unreadableSince time.Time
	// isChecking is set while a check is due or running. There is none in a quiet cluster.
	isChecking bool
}

// offer keeps one review for the next check, and prefers a suspect one.
func (f *freshness) offer(s sample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil || s.isSuspect || !f.next.isSuspect {
		f.next = &s
	}
	if !f.isChecking {
		f.isChecking = true
		f.clock.AfterFunc(0, f.check)
	}
}

// lag returns how long a watch is known to have trailed.
func (f *freshness) lag() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.expectations) == 0 {
		return 0
	}
	return f.clock.Since(f.expectations[0].at)
}

// isStale is also true while the API server does not answer, since then nobody can tell.
func (f *freshness) isStale() bool {
	if f.lag() > mostLag {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.unreadableSince.IsZero() && f.clock.Since(f.unreadableSince) > mostLag
}

func (f *freshness) check() {
	f.mu.Lock()
	taken := f.next
	f.next = nil
	open := slices.Clone(f.expectations)
	f.isChecking = taken != nil || len(open) > 0
	if !f.isChecking {
		f.mu.Unlock()
		return
	}
	f.mu.Unlock()

	startedAt := f.clock.Now()
	var err error
	if taken != nil {
		var expected expectation
		expected, err = f.readBack(*taken)
		if err != nil {
			// The list of a node's pods may be all that is slow, so the next try does without it.
			f.offer(sample{namespace: taken.namespace, pod: taken.pod, node: taken.node})
		} else if len(open) < mostExpectations {
			open = append(open, expected)
		}
	}
	open = slices.DeleteFunc(open, f.isMet)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.expectations = open
	if err == nil {
		f.unreadableSince = time.Time{}
	} else if f.unreadableSince.IsZero() {
		f.unreadableSince = startedAt
	}
	f.clock.AfterFunc(checkInterval, f.check)
}

func (f *freshness) readBack(s sample) (expectation, error) {
	ctx, cancel := timers.WithTimeout(context.Background(), f.clock, checkInterval)
	defer cancel()
	e := expectation{at: f.clock.Now(), node: s.node}
	if s.pod != "" {
		pod, err := f.client.CoreV1().Pods(s.namespace).Get(ctx, s.pod, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return e, err
		}
		if err == nil && !podutil.IsPodTerminal(pod) {
			e.podVersion = pod.ResourceVersion
		}
	}
	if !s.isSuspect {
		return e, nil
	}
	node, err := f.client.CoreV1().Nodes().Get(ctx, s.node, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return e, err
	}
	if err == nil {
		e.nodeVersion = node.ResourceVersion
	}
	believed := f.boundTo(s.node)
	there, err := livePodsOn(ctx, f.client, s.node)
	e.gone = slices.DeleteFunc(believed, func(uid types.UID) bool { return slices.Contains(there, uid) })
	return e, err
}

func (f *freshness) isMet(e expectation) bool {
	isGone := func(uid types.UID) bool { return slices.Contains(e.gone, uid) }
	return hasReached(f.podVersion(), e.podVersion) &&
		hasReached(f.nodeVersion(), e.nodeVersion) &&
		!slices.ContainsFunc(f.boundTo(e.node), isGone)
}

// hasReached compares two resource versions. It is true if they cannot be compared, as when want is empty.
func hasReached(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return err != nil || order >= 0
}

// livePodsOn asks the API server, and not a cache.
func livePodsOn(ctx context.Context, client kubernetes.Interface, node string) ([]types.UID, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
	list, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode + "," + livePods})
	if err != nil {
		return nil, err
	}
	uids := make([]types.UID, len(list.Items))
	for i := range list.Items {
		uids[i] = list.Items[i].UID
	}
	return uids, nil
}
