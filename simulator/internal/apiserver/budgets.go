package apiserver

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// budgets knows the pods of each PodDisruptionBudget, by namespace.
type budgets map[string][]*budget

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	pods     []*v1.Pod
}

func newBudgets(s *Server) budgets {
	all := budgets{}
	s.Budgets.Observe(func(change engine.Change[*policyv1.PodDisruptionBudget]) {
		pdb := change.Latest()
		if change.Old != nil && change.New != nil && equality.Semantic.DeepEqual(change.Old.Spec, pdb.Spec) {
			return
		}
		all[pdb.Namespace] = slices.DeleteFunc(all[pdb.Namespace], func(b *budget) bool { return b.Name == pdb.Name })
		if change.New != nil {
			b := &budget{PodDisruptionBudget: pdb}
			b.selector, _ = metav1.LabelSelectorAsSelector(pdb.Spec.Selector) // checked when the trace was read
			b.pods = slices.DeleteFunc(s.Pods.List(), func(pod *v1.Pod) bool { return !b.selects(pod) })
			all[pdb.Namespace] = append(all[pdb.Namespace], b)
		}
	})
	s.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		for _, b := range all[change.Latest().Namespace] {
			if b.selects(change.New) {
				b.pods = change.ApplyTo(b.pods)
			} else if b.selects(change.Old) {
				b.pods = engine.Change[*v1.Pod]{Old: change.Old}.ApplyTo(b.pods)
			}
		}
	})
	return all
}

func (b *budget) selects(pod *v1.Pod) bool {
	return pod != nil && pod.Namespace == b.Namespace && b.selector.Matches(labels.Set(pod.Labels))
}

// BudgetsOf returns the keys of the PodDisruptionBudgets that select a pod.
func (s *Server) BudgetsOf(pod *v1.Pod) (keys []types.NamespacedName) {
	for _, b := range s.budgets[pod.Namespace] {
		if b.selects(pod) {
			keys = append(keys, engine.KeyOf(b))
		}
	}
	return keys
}

// IsAvailable is true of a pod that is ready and is not being deleted.
func IsAvailable(pod *v1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod)
}

// health returns how many of a budget's pods are available, and how many it allows to go.
func (s *Server) health(key types.NamespacedName) (status policyv1.PodDisruptionBudgetStatus) {
	i := slices.IndexFunc(s.budgets[key.Namespace], func(b *budget) bool { return b.Name == key.Name })
	b := s.budgets[key.Namespace][i]
	for _, pod := range b.pods {
		if IsAvailable(pod) {
			status.CurrentHealthy++
		}
	}
	expected := s.scaleOf(b.pods)
	share := func(amount *intstr.IntOrString) int32 {
		pods, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(expected), true) // checked when the trace was read
		return int32(pods)
	}
	least := b.Spec.MinAvailable
	most := b.Spec.MaxUnavailable
	switch {
	case most != nil:
		status.DesiredHealthy = max(expected-share(most), 0)
	case least == nil:
		expected = 0
	case least.Type == intstr.Int:
		expected = int32(len(b.pods))
		status.DesiredHealthy = least.IntVal
	default:
		status.DesiredHealthy = share(least)
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(status.CurrentHealthy-status.DesiredHealthy, 0)
	}
	return status
}

// scaleOf adds up the replicas of the pods' controllers. It is 0 if any controller has no scale subresource,
// such as a Job.
func (s *Server) scaleOf(pods []*v1.Pod) (replicas int32) {
	counted := sets.New[types.UID]()
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		} else if owner.Kind == "Job" || owner.Kind == "DaemonSet" {
			return 0
		}
		var workload trace.Object
		if key := (types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}); trace.Models(owner.Kind) {
			workload = s.Get(owner.Kind, key)
		}
		if workload == nil {
			replicas++ // its controller is not in the trace
			continue
		}
		if above := metav1.GetControllerOfNoCopy(workload); above != nil && above.Kind == "Deployment" {
			workload = cmp.Or(s.Get(above.Kind, types.NamespacedName{Namespace: pod.Namespace, Name: above.Name}), workload)
		}
		if !counted.Has(workload.GetUID()) {
			replicas += int32(trace.ReplicasOf(workload))
			counted.Insert(workload.GetUID())
		}
	}
	return replicas
}

// UpdateBudget writes how many disruptions a budget allows, which is what a scheduler reads of it.
func (s *Server) UpdateBudget(key types.NamespacedName) {
	if pdb := s.Budgets.Get(key); pdb != nil {
		changed := *pdb
		changed.Status.DisruptionsAllowed = s.health(key).DisruptionsAllowed
		if changed.Status.DisruptionsAllowed != pdb.Status.DisruptionsAllowed {
			put(s, &s.Budgets, &changed)
		}
	}
}

// BudgetsAgainst returns the budgets for which the eviction API would refuse to delete a pod.
func (s *Server) BudgetsAgainst(pod *v1.Pod) []types.NamespacedName {
	keys := s.BudgetsOf(pod)
	switch {
	case len(keys) == 0 || pod.Status.Phase != v1.PodRunning || pod.DeletionTimestamp != nil:
		return nil
	case len(keys) > 1: // it supports only one
		return keys
	}
	status := s.health(keys[0])
	always := ptr.Deref(s.Budgets.Get(keys[0]).Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	if status.DisruptionsAllowed > 0 || !podutil.IsPodReady(pod) && (always || status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0) {
		return nil
	}
	return keys
}
