package gate

// A stock scheduler forgets a denial, and picks the same node again while others
// have room. A PreferNoSchedule taint changes its mind, and forbids nothing.
//
// Bound: steerFor after the last repeated denial. A leader also removes the
// taints that it finds when it starts, and its own when it stops.

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller"
)

// steerFor outlasts a scheduler's longest backoff of 10 s.
const steerFor = 15 * time.Second

func steeringTaint() *v1.Taint {
	return &v1.Taint{Key: "preadmit.io/denied", Effect: v1.TaintEffectPreferNoSchedule}
}

type steering struct {
	client kubernetes.Interface
	nodes  corelisters.NodeLister

	mu sync.Mutex
	// until has an entry for every node that this process may have tainted, even if the watch does not show that.
	until map[string]time.Time
}

func (s *steering) steerFrom(node string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.until[node] = now.Add(steerFor)
}

func (s *steering) removeAll(ctx context.Context) { s.reconcile(ctx, time.Now().Add(2*steerFor)) }

func (s *steering) reconcile(ctx context.Context, now time.Time) {
	s.mu.Lock()
	until := maps.Clone(s.until)
	s.mu.Unlock()
	tainted := sets.New[string]()
	nodes, _ := s.nodes.List(labels.Everything()) // a store in memory cannot fail
	for _, node := range nodes {
		if slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.MatchTaint(steeringTaint()) }) {
			tainted.Insert(node.Name)
		}
	}
	for name := range tainted.Union(sets.KeySet(until)) {
		var err error
		if !now.Before(until[name]) {
			err = s.remove(ctx, name, until[name])
		} else if !tainted.Has(name) {
			err = controller.AddOrUpdateTaintOnNode(ctx, s.client, name, steeringTaint())
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Could not change the steering taint; will try again", "node", name)
		}
	}
}

func (s *steering) remove(ctx context.Context, name string, until time.Time) error {
	if err := controller.RemoveTaintOffNode(ctx, s.client, name, nil, steeringTaint()); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until[name].Equal(until) {
		delete(s.until, name)
	}
	return nil
}
