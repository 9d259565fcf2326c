package trace

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
)

// SamplePod returns a defaulted copy of a pod or of a workload's template, or nil.
func SamplePod(object Object) *v1.Pod {
	meta, spec := PodOf(object)
	if spec == nil {
		return nil
	}
	pod := (&v1.Pod{ObjectMeta: *meta, Spec: *spec}).DeepCopy()
	pod.Namespace = object.GetNamespace()
	corev1.SetObjectDefaults_Pod(pod)
	return pod
}

// ReplicasOf is how many pods a prepared workload runs at once. It is 1 for anything else.
func ReplicasOf(object Object) int {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return int(*o.Spec.Replicas)
	case *appsv1.ReplicaSet:
		return int(*o.Spec.Replicas)
	case *appsv1.StatefulSet:
		return int(*o.Spec.Replicas)
	case *batchv1.Job:
		return int(*o.Spec.Parallelism)
	default:
		return 1
	}
}

// Rollout returns the workloads that steps apply or patch, as kind/namespace/name,
// and when the rollout starts. That is the header's RolloutAt, or else the first
// step that changes a workload, or else the first that creates one, or else 0.
func (t *Trace) Rollout() (start Duration, workloads sets.Set[string]) {
	name := func(object Object) string {
		return KindOf(object) + "/" + object.GetNamespace() + "/" + object.GetName()
	}
	existing, workloads := sets.New[string](), sets.New[string]()
	for _, object := range t.Objects {
		if _, isPod := object.(*v1.Pod); !isPod {
			existing.Insert(name(object))
		}
	}
	var created, changed *Duration
	for _, step := range slices.SortedStableFunc(slices.Values(t.Steps), func(a, b Step) int { return cmp.Compare(a.At, b.At) }) {
		var target string
		if step.Apply != nil {
			target = name(step.Apply)
		} else if step.Patch != nil {
			target = step.Patch.Kind + "/" + step.Patch.Key().String()
		}
		if kind, _, _ := strings.Cut(target, "/"); step.IsOutcome() || !slices.Contains([]string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"}, kind) {
			continue
		}
		if created = cmp.Or(created, &step.At); existing.Has(target) || workloads.Has(target) {
			changed = cmp.Or(changed, &step.At)
		}
		workloads.Insert(target)
	}
	return *cmp.Or(t.RolloutAt, changed, created, new(Duration)), workloads
}
