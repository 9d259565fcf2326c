package simulator

import (
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/simulator/trace"
)

// progress is what the journal keeps of one workload.
type progress struct {
	lastReady *time.Duration
	limitedBy string
	// These count pods by revision. mostReady is the peak since the workload was last changed.
	ready, mostReady map[string]int
}

func (j *journal) progressOf(pod *v1.Pod) *progress {
	name := workloadOf(pod)
	if j.progress[name] == nil {
		j.progress[name] = &progress{ready: map[string]int{}, mostReady: map[string]int{}}
	}
	return j.progress[name]
}

// noteReadiness does not take a replica that only replaces an evicted one for a part of the rollout.
func (j *journal) noteReadiness(old, pod *v1.Pod) {
	switch wasReady, isReady := old != nil && podutil.IsPodReady(old), pod != nil && podutil.IsPodReady(pod); {
	case wasReady && !isReady:
		j.progressOf(old).ready[revisionOf(old)]--
	case isReady && !wasReady:
		p, revision := j.progressOf(pod), revisionOf(pod)
		if p.ready[revision]++; old != nil && (revision == "" || p.ready[revision] > p.mostReady[revision]) {
			p.lastReady = new(j.engine.Elapsed())
		}
		p.mostReady[revision] = max(p.mostReady[revision], p.ready[revision])
	}
}

// revisionOf is empty unless the pod is of a Deployment or a StatefulSet.
func revisionOf(pod *v1.Pod) string {
	if isDaemonSetPod(pod) {
		return ""
	}
	return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + pod.Labels[appsv1.StatefulSetRevisionLabel]
}

func (j *journal) restartProgress(workload trace.Object) {
	if p := j.progress[WorkloadName(workload)]; p != nil {
		p.mostReady = maps.Clone(p.ready)
	}
}

// Limited implements scheduler.Witness.
func (j *journal) Limited(pod *v1.Pod, by string) { j.progressOf(pod).limitedBy = by }
