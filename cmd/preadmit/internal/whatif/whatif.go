// Package whatif makes variations of a trace. It never changes an object, so variations share them.
package whatif

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/preadmit/preadmit/simulator/source"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Clone returns a trace whose lists can be changed.
func Clone(t *trace.Trace) *trace.Trace {
	c := *t
	c.Objects = slices.Clone(t.Objects)
	c.Steps = slices.Clone(t.Steps)
	c.StaticPods = slices.Clone(t.StaticPods)
	c.Pools = slices.Clone(t.Pools)
	c.Configs = slices.Clone(t.Configs)
	c.Schedulers = slices.Clone(t.Schedulers)
	c.Notes = slices.Clone(t.Notes)
	c.Unmodelled = slices.Clone(t.Unmodelled)
	return &c
}

// LastStep is when the last outside input comes.
func LastStep(t *trace.Trace) (last trace.Duration) {
	for _, step := range t.Steps {
		if !step.IsOutcome() {
			last = max(last, step.At)
		}
	}
	return last
}

// WithChanges applies manifests once the cluster has had time to place all its
// pods afresh. The rollout is timed from then.
func WithChanges(t *trace.Trace, manifests []trace.Object) *trace.Trace {
	t = Clone(t)
	at := settled(t)
	t.RolloutAt = &at
	t.Duration = 0
	source.Apply(t, manifests, at)
	return t
}

func settled(t *trace.Trace) trace.Duration {
	const settling, perPod = 2 * time.Minute, 100 * time.Millisecond
	pods := 0
	for object := range t.AllObjects() {
		pods += trace.ReplicasOf(object)
	}
	return LastStep(t) + trace.Duration(settling+(time.Duration(pods)*perPod).Round(time.Second))
}

// WithRehearsal ends a trace with a step that upgrades or loses nodes. If there is a rollout, the step leaves it
// time to finish.
func WithRehearsal(t *trace.Trace, step trace.Step) *trace.Trace {
	const forRollout = trace.Duration(15 * time.Minute)
	t = Clone(t)
	step.At = settled(t)
	if t.RolloutAt == nil {
		t.RolloutAt = &step.At
	} else {
		step.At += forRollout
	}
	t.Steps = append(t.Steps, step)
	t.Duration = 0
	return t
}

// Evacuate unbinds the pods that start on the chosen nodes, so that they wait for a place. DaemonSet pods are
// dropped, since their controller makes them again.
func Evacuate(t *trace.Trace, from func(node string) bool) {
	for i, object := range t.Objects {
		pod, ok := object.(*v1.Pod)
		if !ok || pod.Spec.NodeName == "" || pod.UID == "" || !from(pod.Spec.NodeName) {
			continue
		}
		waiting := *pod
		waiting.Spec.NodeName = ""
		waiting.Status = v1.PodStatus{}
		t.Objects[i] = &waiting
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
			t.Objects[i] = nil
		}
	}
	t.Objects = slices.DeleteFunc(t.Objects, func(object trace.Object) bool { return object == nil })
}

// Places returns a pointer to each place where a trace holds an object, in order of time.
func Places(t *trace.Trace) (all []*trace.Object) {
	for i := range t.Objects {
		all = append(all, &t.Objects[i])
	}
	for i := range t.Steps {
		if t.Steps[i].Apply != nil {
			all = append(all, &t.Steps[i].Apply)
		}
	}
	return all
}

// Selects reports whether a selector, which must be valid, matches a node once its kubelet has labelled it.
func Selects(selector string, node *v1.Node) bool {
	parsed, _ := labels.Parse(selector)
	return parsed.Matches(labels.Merge(labels.Set{v1.LabelHostname: node.Name, v1.LabelOSStable: string(v1.Linux)}, node.Labels))
}

// ScaleOf returns a workload's replicas and selector. Each is nil if the object has none.
func ScaleOf(object trace.Object) (replicas *int32, _ *metav1.LabelSelector) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Replicas, o.Spec.Selector
	case *appsv1.ReplicaSet:
		return o.Spec.Replicas, o.Spec.Selector
	case *appsv1.StatefulSet:
		return o.Spec.Replicas, o.Spec.Selector
	case *appsv1.DaemonSet:
		return nil, o.Spec.Selector
	default:
		return nil, nil
	}
}
