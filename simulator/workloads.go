package simulator

import (
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/trace"
)

// countPods fills in the counts at the end of a run.
func (j *journal) countPods(run *Run, c *replay.Cluster) map[string]*Workload {
	workloads := map[string]*Workload{}
	for _, pod := range j.api.Pods.InAnyOrder() {
		if kubetypes.IsMirrorPod(pod) || marks.IsStandIn(pod) || podutil.IsPodTerminal(pod) || pod.DeletionTimestamp != nil || j.rejected.Has(pod.UID) || c.IsLost(pod) {
			continue
		}
		name := workloadOf(pod)
		if workloads[name] == nil {
			workloads[name] = &Workload{Name: name, Finished: true}
		}
		w := workloads[name]
		if w.Finished = w.Finished && podutil.IsPodReady(pod); pod.Status.Phase == v1.PodRunning {
			run.Running++
			w.Running++
			continue
		}
		run.Pending++
		w.Pending++
		if isDaemonSetPod(pod) {
			run.PendingDaemonSetPods++
		}
		if pod.Spec.NodeName == "" && len(marks.WithoutParking(pod.Spec.SchedulingGates)) == 0 {
			if node := c.PlaceFor(pod); node != "" {
				run.PendingThatFit++
				j.bystanders.endWait(pod, node)
			}
		}
		if metav1.HasAnnotation(pod.ObjectMeta, trace.AnnotationVolumes) {
			w.LostVolume = w.LostVolume || c.HasLostVolume(pod)
		}
	}
	return workloads
}

// judgeWorkloads says of each whether it has all that it asks for, and since when.
func (j *journal) judgeWorkloads(run *Run, workloads map[string]*Workload, end time.Duration) {
	minReady := map[string]int32{}
	want := func(object trace.Object, replicas, minReadySeconds int32, upToDate bool) {
		name := WorkloadName(object)
		if workloads[name] == nil && replicas > 0 {
			workloads[name] = &Workload{Name: name}
		}
		if w := workloads[name]; w != nil {
			w.Finished, minReady[name] = w.Finished && upToDate && w.Running >= int(replicas), minReadySeconds
		}
	}
	if run.Policy != Recorded { // it has no controllers
		for _, d := range j.api.Deployments.List() {
			old, _ := deploymentutil.FindOldReplicaSets(d, j.api.ReplicaSets.OwnedBy(d.UID))
			want(d, *d.Spec.Replicas, d.Spec.MinReadySeconds, len(old) == 0)
		}
		for _, set := range j.api.StatefulSets.List() {
			want(set, *set.Spec.Replicas, set.Spec.MinReadySeconds, true)
		}
		for _, ds := range j.api.DaemonSets.List() {
			want(ds, 0, ds.Spec.MinReadySeconds, true)
		}
	}
	run.Finished = true
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		w := workloads[name]
		if p := j.progress[name]; p != nil {
			w.LowestAvailable = min(p.lowest, p.available)
			if w.LimitedBy = p.limitedBy; p.lastReady != nil {
				available := *p.lastReady + time.Duration(minReady[name])*time.Second
				w.AvailableSeconds, w.Finished = seconds(available), w.Finished && available <= end
			}
		}
		run.Finished, run.Workloads = run.Finished && w.Finished, append(run.Workloads, *w)
	}
}

func (r *Run) timeRollout(start time.Duration, rolled sets.Set[string]) {
	for i := range r.Workloads {
		w := &r.Workloads[i]
		if w.InRollout = len(rolled) == 0 || rolled.Has(w.Name); w.InRollout {
			r.RolloutSeconds = max(r.RolloutSeconds, seconds(time.Duration(w.AvailableSeconds*float64(time.Second))-start))
		}
	}
}

// WorkloadName is the name that a Run gives to a controller, or to a namespace's bare pods.
func WorkloadName(object trace.Object) string {
	if pod, ok := object.(*v1.Pod); ok {
		return workloadOf(pod)
	}
	return trace.WorkloadName(object)
}

func workloadOf(pod *v1.Pod) string {
	if metav1.HasAnnotation(pod.ObjectMeta, trace.AnnotationStandsFor) {
		return trace.WorkloadName(pod)
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return "Pod/" + pod.Namespace + "/*"
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		return "Deployment/" + pod.Namespace + "/" + name
	}
	return owner.Kind + "/" + pod.Namespace + "/" + owner.Name
}

func isDaemonSetPod(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}
