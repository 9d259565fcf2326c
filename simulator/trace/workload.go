package trace

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/util/parsers"
	"k8s.io/utils/ptr"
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
	case *batchv1.CronJob:
		job := o.Spec.JobTemplate.Spec
		return int(min(ptr.Deref(job.Parallelism, 1), ptr.Deref(job.Completions, math.MaxInt32)))
	default:
		return 1
	}
}

// WorkloadName is kind/namespace/name. A stand-in has that of the object that it stands for.
func WorkloadName(object Object) string {
	if meta, _ := PodOf(object); meta != nil && meta.Annotations[AnnotationStandsFor] != "" {
		return strings.Replace(meta.Annotations[AnnotationStandsFor], "/", "/"+object.GetNamespace()+"/", 1)
	}
	return KindOf(object) + "/" + object.GetNamespace() + "/" + object.GetName()
}

// TargetOf returns the WorkloadName of what an autoscaler scales.
func TargetOf(hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	return hpa.Spec.ScaleTargetRef.Kind + "/" + hpa.Namespace + "/" + hpa.Spec.ScaleTargetRef.Name
}

// WithReplicas returns a copy of a workload at another size, or nil if its kind cannot be scaled.
func WithReplicas(workload Object, replicas int32) Object {
	switch o := workload.DeepCopyObject().(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = &replicas
		return o
	case *appsv1.StatefulSet:
		o.Spec.Replicas = &replicas
		return o
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = &replicas
		return o
	default:
		return nil
	}
}

// Rollout returns the workloads that steps apply or patch, as kind/namespace/name,
// and when the rollout starts. That is the header's RolloutAt, or else the first
// step that changes a workload, or else the first that creates one, or else 0.
func (t *Trace) Rollout() (start Duration, workloads sets.Set[string]) {
	existing := sets.New[string]()
	workloads = sets.New[string]()
	for _, object := range t.Objects {
		if _, isPod := object.(*v1.Pod); !isPod {
			existing.Insert(WorkloadName(object))
		}
	}
	var created, changed *Duration
	for _, step := range slices.SortedStableFunc(slices.Values(t.Steps), func(a, b Step) int { return cmp.Compare(a.At, b.At) }) {
		var kind, target string
		if step.Apply != nil {
			kind = KindOf(step.Apply)
			target = WorkloadName(step.Apply)
		} else if step.Patch != nil {
			kind = step.Patch.Kind
			target = step.Patch.Kind + "/" + step.Patch.Key().String()
		}
		if step.IsOutcome() || !slices.Contains([]string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"}, kind) {
			continue
		}
		created = cmp.Or(created, &step.At)
		if existing.Has(target) || workloads.Has(target) {
			changed = cmp.Or(changed, &step.At)
		}
		workloads.Insert(target)
	}
	return *cmp.Or(t.RolloutAt, changed, created, new(Duration)), workloads
}

// ScheduleOf returns a CronJob's schedule, in its time zone or else in UTC.
func ScheduleOf(cronJob *batchv1.CronJob) (interface{ Next(time.Time) time.Time }, error) {
	zone, times := splitSchedule(cronJob.Spec.Schedule)
	return parsers.ParseCronScheduleWithPanicRecovery(cmp.Or(zone, "TZ="+ptr.Deref(cronJob.Spec.TimeZone, "UTC")) + " " + times)
}

// splitSchedule takes off a time zone that is written in the old way.
func splitSchedule(schedule string) (zone, times string) {
	zone, times, _ = strings.Cut(schedule, " ")
	if strings.Contains(zone, "TZ=") {
		return zone, times
	}
	return "", schedule
}
