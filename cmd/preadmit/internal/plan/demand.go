package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Load says where in their ranges the HorizontalPodAutoscalers are.
type Load string

// The loads. A trace with no HorizontalPodAutoscaler to plan for has the empty Load.
const (
	Minimum Load = "min"
	Maximum Load = "max"
)

// ranges returns the last version of each autoscaler whose load the trace does not give, by its workload.
func ranges(t *trace.Trace) map[string]*autoscalingv2.HorizontalPodAutoscaler {
	byTarget := map[string]*autoscalingv2.HorizontalPodAutoscaler{}
	for object := range t.AllObjects() {
		if hpa, ok := object.(*autoscalingv2.HorizontalPodAutoscaler); ok && !slices.ContainsFunc(t.Steps, func(step trace.Step) bool {
			return step.Load != nil && step.Load.Ref().Key() == types.NamespacedName{Namespace: hpa.Namespace, Name: hpa.Name}
		}) {
			byTarget[trace.TargetOf(hpa)] = hpa
		}
	}
	return byTarget
}

func loadsOf(t *trace.Trace) []Load {
	if len(ranges(t)) == 0 {
		return []Load{""}
	}
	return []Load{Minimum, Maximum}
}

// pinAutoscalers holds each workload at one end of its range, from the start.
func (p *planner) pinAutoscalers() {
	byTarget := ranges(p.base)
	replicasOf := func(hpa *autoscalingv2.HorizontalPodAutoscaler) int32 {
		if p.load == Maximum {
			return hpa.Spec.MaxReplicas
		}
		return *hpa.Spec.MinReplicas
	}
	for _, place := range whatif.Places(p.base) {
		if hpa, ok := (*place).(*autoscalingv2.HorizontalPodAutoscaler); ok && byTarget[trace.TargetOf(hpa)] != nil {
			replicas := replicasOf(byTarget[trace.TargetOf(hpa)])
			hpa = hpa.DeepCopy()
			hpa.Spec.MinReplicas = &replicas
			hpa.Spec.MaxReplicas = replicas
			*place = hpa
		} else if hpa := byTarget[whatif.Name(*place)]; hpa != nil && trace.ReplicasOf(*place) > 0 {
			*place = cmp.Or(trace.WithReplicas(*place, replicasOf(hpa)), *place)
			p.mustFinish.Insert(whatif.Name(*place))
		}
	}
}

// keepCronJobsRunning replaces each CronJob with pods that never end. The cluster must have room whenever it is due.
func (p *planner) keepCronJobsRunning() {
	running := sets.New[types.UID]()
	assumed := sets.New[string]()
	for object := range p.base.AllObjects() {
		if job, ok := object.(*batchv1.Job); ok && metav1.GetControllerOfNoCopy(job) != nil && !jobutil.IsJobFinished(job) {
			running.Insert(metav1.GetControllerOfNoCopy(job).UID)
		}
	}
	for _, place := range whatif.Places(p.base) {
		cronJob, ok := (*place).(*batchv1.CronJob)
		if !ok {
			continue
		}
		jobs := p.jobsAtOnce(cronJob)
		if running.Has(cronJob.UID) {
			jobs = max(jobs-1, 0)
		}
		d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(min(jobs*trace.ReplicasOf(cronJob), trace.MaxReplicas))),
			Template: *cronJob.Spec.JobTemplate.Spec.Template.DeepCopy(),
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		}}
		delete(d.Spec.Template.Annotations, trace.AnnotationRunFor)
		d.ObjectMeta, d.Spec.Selector = trace.StandInParts("CronJob", cronJob, &d.Spec.Template)
		legacyscheme.Scheme.Default(d)
		*place = d
		p.mustFinish.Insert(whatif.Name(d))
		assumed.Insert(whatif.Name(d))
	}
	p.base.Steps = slices.DeleteFunc(p.base.Steps, func(s trace.Step) bool {
		return s.Patch != nil && s.Patch.Kind == "CronJob" || s.Delete != nil && s.Delete.Kind == "CronJob"
	})
	if len(assumed) > 0 {
		p.base.Notes = append(p.base.Notes, "assumed that every CronJob is running, whatever its schedule")
	}
}

// jobsAtOnce returns how many of a CronJob's Jobs overlap. That is more than one if a Job outlasts the gap to the next.
func (p *planner) jobsAtOnce(cronJob *batchv1.CronJob) int {
	const seldom, samples = time.Hour, 100
	if ptr.Deref(cronJob.Spec.Suspend, false) {
		return 0
	}
	schedule, err := trace.ScheduleOf(cronJob)
	if err != nil || cronJob.Spec.ConcurrencyPolicy != batchv1.AllowConcurrent {
		return 1
	}
	shortest := trace.MaxDuration
	at := schedule.Next(time.Unix(0, 0))
	for range samples {
		if next := schedule.Next(at); !at.IsZero() && !next.IsZero() {
			shortest = min(shortest, next.Sub(at))
			at = next
		}
	}
	behaviour, _ := trace.BehaviourOf(cronJob.Spec.JobTemplate.Spec.Template.Annotations) // checked when it was read
	if behaviour.RunFor != nil {
		atOnce := max(trace.ReplicasOf(cronJob), 1)
		waves := (int(ptr.Deref(cronJob.Spec.JobTemplate.Spec.Completions, 1)) + atOnce - 1) / atOnce
		return int(min(float64(waves)*behaviour.RunFor.Max.Seconds()/shortest.Seconds(), trace.MaxReplicas)) + 1
	}
	if shortest < seldom {
		p.base.Unmodelled = append(p.base.Unmodelled, trace.LeftOut(cronJob,
			fmt.Sprintf("one Job is counted, but they overlap if one takes over %v; the annotation %s on its pod template gives that time", shortest, trace.AnnotationRunFor)))
	}
	return 1
}

// Counted is a workload that the plans have room for.
type Counted struct {
	Name string `json:"name"`
	// Replicas is 1 for a DaemonSet, which has as many on each node.
	Replicas int `json:"replicas"`
}

func (p *planner) counted() (all []Counted, notes []string) {
	latest := map[string]trace.Object{}
	for object := range p.base.AllObjects() {
		if _, spec := trace.PodOf(object); spec != nil && metav1.GetControllerOfNoCopy(object) == nil {
			latest[whatif.Name(object)] = object
		}
	}
	var weightless []trace.Object
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		all = append(all, Counted{name, trace.ReplicasOf(latest[name])})
		if requests := requestsOf(latest[name]); requests.Cpu().IsZero() && requests.Memory().IsZero() {
			weightless = append(weightless, latest[name])
		}
	}
	if len(weightless) > 0 {
		notes = append(notes, "these ask for no CPU or memory, so they take no room unless a LimitRange gives them some: "+whatif.List(weightless))
	}
	return all, notes
}

func requestsOf(workload trace.Object) v1.ResourceList {
	return resourcehelper.PodRequests(trace.SamplePod(workload), resourcehelper.PodResourcesOptions{})
}
