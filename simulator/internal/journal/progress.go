package journal

import (
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/trace"
)

// progress follows how many pods of each workload are ready and available.
type progress struct {
	engine *engine.Engine
	// disruptedFrom is the time from which the lowest availability counts.
	disruptedFrom time.Duration
	byWorkload    map[string]*workloadProgress
}

type workloadProgress struct {
	// lastReady is when the rollout last gained a ready pod. It is nil if it never did.
	lastReady         *time.Duration
	limitedBy         string
	available, lowest int
	// These count pods by revision. mostReady is the peak since the workload was last changed.
	ready, mostReady map[string]int
}

func watchProgress(cluster *replay.Cluster, t *trace.Trace) *progress {
	p := &progress{engine: cluster.Engine, disruptedFrom: firstDisruption(t), byWorkload: map[string]*workloadProgress{}}
	cluster.API.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		if !marks.IsStandIn(change.Latest()) {
			p.noteReadiness(change.Old, change.New)
			p.noteAvailability(change.Old, change.New)
		}
	})
	cluster.API.Deployments.Observe(func(change engine.Change[*appsv1.Deployment]) { p.restart(change.Latest()) })
	cluster.API.StatefulSets.Observe(func(change engine.Change[*appsv1.StatefulSet]) { p.restart(change.Latest()) })
	return p
}

// of returns the progress of the pod's workload.
func (p *progress) of(pod *v1.Pod) *workloadProgress {
	name := workloadOf(pod)
	if p.byWorkload[name] == nil {
		p.byWorkload[name] = &workloadProgress{lowest: math.MaxInt, ready: map[string]int{}, mostReady: map[string]int{}}
	}
	return p.byWorkload[name]
}

// restart is called when a workload changes, since any pod that it gains from then on belongs to a new rollout.
func (p *progress) restart(workload trace.Object) {
	if w := p.byWorkload[WorkloadName(workload)]; w != nil {
		w.mostReady = maps.Clone(w.ready)
	}
}

func (p *progress) noteReadiness(old, pod *v1.Pod) {
	wasReady := old != nil && podutil.IsPodReady(old)
	isReady := pod != nil && podutil.IsPodReady(pod)
	switch {
	case wasReady && !isReady:
		p.of(old).ready[revisionOf(old)]--
	case isReady && !wasReady:
		w := p.of(pod)
		revision := revisionOf(pod)
		w.ready[revision]++
		// A replica that only replaces an evicted one is no part of the rollout.
		isReplacement := revision != "" && w.ready[revision] <= w.mostReady[revision]
		if old != nil && !isReplacement {
			w.lastReady = new(p.engine.Elapsed())
		}
		w.mostReady[revision] = max(w.mostReady[revision], w.ready[revision])
	}
}

func (p *progress) noteAvailability(old, pod *v1.Pod) {
	wasAvailable := apiserver.IsAvailable(old)
	isAvailable := apiserver.IsAvailable(pod)
	switch {
	case wasAvailable && !isAvailable:
		w := p.of(old)
		w.available--
		if p.engine.Elapsed() >= p.disruptedFrom {
			w.lowest = min(w.lowest, w.available)
		}
	case isAvailable && !wasAvailable:
		w := p.of(pod)
		if p.engine.Elapsed() > p.disruptedFrom {
			w.lowest = min(w.lowest, w.available)
		}
		w.available++
	}
}

// revisionOf is empty unless the pod is of a Deployment or a StatefulSet.
func revisionOf(pod *v1.Pod) string {
	if isDaemonSetPod(pod) {
		return ""
	}
	return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + pod.Labels[appsv1.StatefulSetRevisionLabel]
}

// firstDisruption is the header's RolloutAt, or else the first step that removes pods, or else the start of the rollout.
func firstDisruption(t *trace.Trace) time.Duration {
	if t.RolloutAt != nil {
		return time.Duration(*t.RolloutAt)
	}
	var times []time.Duration
	for _, step := range t.Steps {
		if step.Evict != nil || step.Upgrade != nil || step.Lose != nil {
			times = append(times, time.Duration(step.At))
		}
	}
	if len(times) > 0 {
		return slices.Min(times)
	}
	start, _ := t.Rollout()
	return time.Duration(start)
}
