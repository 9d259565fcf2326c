package apiserver

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	evaluators "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// quotas enforces ResourceQuotas on pods, with upstream's evaluator.
type quotas struct {
	server      *Server
	evaluator   quota.Evaluator
	byNamespace map[string][]*quotaUsage
	// refusing is the quota that refused the last pod of each controller.
	refusing map[types.UID]types.NamespacedName
}

type quotaUsage struct {
	*v1.ResourceQuota
	used    v1.ResourceList
	charged map[types.UID]v1.ResourceList
}

// engineClock lets the evaluator see a grace period end.
type engineClock struct {
	clock.RealClock
	engine *engine.Engine
}

func (c engineClock) Now() time.Time { return c.engine.Now() }

func newQuotas(s *Server) *quotas {
	q := &quotas{s, evaluators.NewPodEvaluator(nil, engineClock{engine: s.engine}), map[string][]*quotaUsage{}, map[types.UID]types.NamespacedName{}}
	s.Quotas.Observe(q.onQuota)
	s.Pods.Observe(q.onPod)
	return q
}

func (q *quotas) onQuota(change engine.Change[*v1.ResourceQuota]) {
	given := change.Latest()
	others := slices.DeleteFunc(q.byNamespace[given.Namespace], func(u *quotaUsage) bool { return u.Name == given.Name })
	q.byNamespace[given.Namespace] = others
	if change.New == nil {
		return
	}
	u := &quotaUsage{ResourceQuota: given.DeepCopy(), charged: map[types.UID]v1.ResourceList{}}
	u.Status.Hard = u.Spec.Hard // which is where the evaluator looks
	for _, pod := range q.server.Pods.List() {
		if pod.Namespace == u.Namespace {
			u.charge(pod.UID, q.usage(u, pod))
		}
	}
	q.byNamespace[u.Namespace] = append(others, u)
}

func (q *quotas) onPod(change engine.Change[*v1.Pod]) {
	pod := change.Latest()
	for _, u := range q.byNamespace[pod.Namespace] {
		u.charge(pod.UID, q.usage(u, change.New))
	}
	// A pod that outlasts its grace period, as on a lost node, is no longer charged.
	if change.Old != nil && change.Old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil && len(q.byNamespace[pod.Namespace]) > 0 {
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		q.server.engine.After(2*grace+time.Second, func() {
			if current := q.server.Pods.Current(pod); current != nil {
				q.onPod(engine.Change[*v1.Pod]{New: current})
			}
		}).Idle = true
	}
}

func (u *quotaUsage) charge(pod types.UID, amount v1.ResourceList) {
	u.used = quota.Add(quota.Subtract(u.used, u.charged[pod]), amount)
	if amount == nil {
		delete(u.charged, pod)
	} else {
		u.charged[pod] = amount
	}
}

// usage returns what a pod takes of a quota, or nil if the pod is outside the quota's scopes.
func (q *quotas) usage(u *quotaUsage, pod *v1.Pod) v1.ResourceList {
	if pod == nil {
		return nil
	}
	matches, err := q.evaluator.Matches(u.ResourceQuota, pod)
	q.server.engine.Fail(err)
	if !matches {
		return nil
	}
	usage, err := q.evaluator.Usage(pod)
	q.server.engine.Fail(err)
	return quota.Mask(usage, quota.ResourceNames(u.Spec.Hard))
}

func (q *quotas) admit(pod *v1.Pod) error {
	var owner types.UID
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		owner = controller.UID
	}
	for _, u := range q.byNamespace[pod.Namespace] {
		usage := q.usage(u, pod)
		if usage == nil {
			continue
		}
		err := q.evaluator.Constraints(quota.ResourceNames(u.Spec.Hard), pod)
		asked := quota.ResourceNames(quota.RemoveZeros(usage))
		if within, exceeded := quota.LessThanOrEqual(quota.Mask(quota.Add(u.used, usage), asked), u.Spec.Hard); err == nil && !within {
			err = fmt.Errorf("its %s would be exceeded", slices.Min(exceeded))
		}
		if err != nil {
			q.refusing[owner] = engine.KeyOf(u)
			return fmt.Errorf("%w by the ResourceQuota %s: %w", ErrRefused, u.Name, err)
		}
	}
	delete(q.refusing, owner)
	return nil
}

// RefusingQuotas returns the quotas that refused the latest pod of some controller.
func (s *Server) RefusingQuotas() iter.Seq[types.NamespacedName] {
	return maps.Values(s.quotas.refusing)
}
