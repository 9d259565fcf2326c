package controllers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// evictionRetry is how long kubectl drain waits after a refusal.
const evictionRetry = 5 * time.Second

// Drains evicts pods within their PodDisruptionBudgets.
type Drains struct {
	Config
	// refused holds the budgets that last refused each pod that still has to go.
	refused map[types.UID][]types.NamespacedName
}

// NewDrains returns a Drains, which also keeps the budgets' statuses up to date for the schedulers.
func NewDrains(config Config) *Drains {
	l := newLoop(config, "disruption-controller")
	l.sync = func(key types.NamespacedName, done func(ok bool)) {
		l.Engine.After(l.Timing.WatchLag.Max+l.Timing.APILatency.Max, func() {
			l.API.UpdateBudget(key)
			done(true)
		})
	}
	l.API.Budgets.Observe(func(change engine.Change[*policyv1.PodDisruptionBudget]) { l.enqueue(engine.KeyOf(change.Latest())) })
	l.API.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		for _, key := range l.API.BudgetsOf(change.Latest()) {
			l.enqueue(key)
		}
	})
	return &Drains{config, map[types.UID][]types.NamespacedName{}}
}

// Evict evicts a pod, and retries for as long as a budget refuses.
func (d *Drains) Evict(pod *v1.Pod) {
	delete(d.refused, pod.UID)
	pod = d.API.Pods.Current(pod)
	if pod == nil || pod.DeletionTimestamp != nil {
		return
	}
	if against := d.API.BudgetsAgainst(pod); len(against) > 0 {
		d.refused[pod.UID] = against
		d.Engine.After(evictionRetry, func() { d.Evict(pod) }).Idle = true
		return
	}
	d.Displaced(pod)
	d.API.DeletePod(pod, nil)
}

// RefusingBudgets returns the budgets that hold up an eviction, with repeats.
func (d *Drains) RefusingBudgets() []types.NamespacedName {
	return slices.Concat(slices.Collect(maps.Values(d.refused))...)
}

// Deschedule evicts the pods that the step selects at this moment.
func (d *Drains) Deschedule(evict *trace.Evict) {
	selector, _ := labels.Parse(evict.Selector) // checked when the trace was read
	evicted := 0
	for _, pod := range d.API.Pods.List() {
		owner := metav1.GetControllerOfNoCopy(pod)
		spared := owner == nil || owner.Kind == "DaemonSet" || kubetypes.IsCriticalPod(pod) || pod.Status.Phase != v1.PodRunning || pod.DeletionTimestamp != nil
		chosen := cmp.Or(evict.Node, pod.Spec.NodeName) == pod.Spec.NodeName && cmp.Or(evict.Namespace, pod.Namespace) == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
		if chosen && !spared && (evict.Max == 0 || evicted < evict.Max) {
			d.Evict(pod)
			evicted++
		}
	}
}
