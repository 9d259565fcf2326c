// Package journal watches a run with no lag, and turns it into figures.
package journal

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/result"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Journal is the witness of one run.
type Journal struct {
	// Run has the figures so far.
	Run result.Run
	// StopFrom, if set, is the time from which a rejection ends the run.
	StopFrom *time.Duration

	engine *engine.Engine
	api    *apiserver.Server
	usage  usage

	// lives is keyed by name, which a static pod shares with its mirror pod.
	lives         map[types.NamespacedName]*life
	bindTimes     []time.Duration
	held, evicted sets.Set[types.UID]
	// rejected pods are dead, even before their status says so.
	rejected sets.Set[types.UID]
	progress map[string]*progress
	// chronicle is nil unless detail is kept.
	chronicle *chronicle
}

// life is the times in one pod's life, since the start of the run.
type life struct {
	created, bound, resized time.Duration
	// scheduled is false for a pod that was created with its nodeName.
	scheduled    bool
	view         *view
	beforeResize *v1.Pod
}

// view is a scheduler's picture of a node when it chose that node.
type view struct {
	at   time.Duration
	pods []*v1.Pod
	// infos stand for the pods until a rejection needs them.
	infos []fwk.PodInfo
	// estimated is for a recorded scheduler, whose lag is only known roughly.
	estimated bool
}

func (v *view) load() {
	for v != nil && len(v.infos) > 0 {
		v.pods, v.infos = append(v.pods, v.infos[0].GetPod()), v.infos[1:]
	}
}

// New starts to watch a run of the trace that lasts until end.
func New(e *engine.Engine, api *apiserver.Server, t *trace.Trace, end time.Duration) *Journal {
	j := &Journal{
		engine: e, api: api, Run: result.Run{Verdicts: newVerdicts(), Workloads: []result.Workload{}},
		usage: usage{trace: t, engine: e, end: end, byPool: make([]float64, len(t.Pools))},
		lives: map[types.NamespacedName]*life{},
		held:  sets.New[types.UID](), evicted: sets.New[types.UID](), rejected: sets.New[types.UID](), progress: map[string]*progress{},
	}
	api.Pods.Observe(j.onPod)
	api.Nodes.Observe(j.usage.onNode)
	api.Deployments.Observe(func(change engine.Change[*appsv1.Deployment]) { j.restartProgress(change.Latest()) })
	api.StatefulSets.Observe(func(change engine.Change[*appsv1.StatefulSet]) { j.restartProgress(change.Latest()) })
	return j
}

func (j *Journal) lifeOf(key types.NamespacedName) *life {
	if j.lives[key] == nil {
		j.lives[key] = &life{}
	}
	return j.lives[key]
}

func (j *Journal) onPod(change engine.Change[*v1.Pod]) {
	old, pod, now := change.Old, change.Latest(), j.engine.Elapsed()
	l, node := j.lifeOf(engine.KeyOf(pod)), pod.Spec.NodeName
	switch {
	case change.New == nil:
	case old == nil:
		l.created, l.bound, l.scheduled = now, now, node == ""
	case old.Spec.NodeName == "" && node != "":
		l.bound = now
		j.bindTimes = append(j.bindTimes, now-l.created)
	case old.Generation != pod.Generation:
		l.resized, l.beforeResize = now, old
	case old.Status.Phase != v1.PodRunning && pod.Status.Phase == v1.PodRunning && !kubetypes.IsMirrorPod(pod):
		j.Run.FinishSeconds, l.view = seconds(now), nil
	case old.Status.Phase != v1.PodSucceeded && pod.Status.Phase == v1.PodSucceeded && pod.DeletionTimestamp == nil:
		j.Run.Succeeded++
	}
	j.noteReadiness(old, change.New)
}

// Placed implements scheduler.Witness.
func (j *Journal) Placed(pod *v1.Pod, saw []fwk.PodInfo) {
	j.lifeOf(engine.KeyOf(pod)).view = &view{at: j.engine.Elapsed(), infos: saw}
}

// SawRecorded stands in for Placed where the scheduler is only a recording.
func (j *Journal) SawRecorded(pod types.NamespacedName, node string) {
	j.lifeOf(pod).view = &view{at: j.engine.Elapsed(), pods: slices.DeleteFunc(j.api.PodsOn(node), podutil.IsPodTerminal), estimated: true}
}

// HeldBack implements scheduler.Witness.
func (j *Journal) HeldBack(pod *v1.Pod, milliCPU int64) {
	j.held.Insert(pod.UID)
	j.Run.HeldBackMilliCPU = max(j.Run.HeldBackMilliCPU, milliCPU)
}

// Evicted implements scheduler.Witness.
func (j *Journal) Evicted(victim *v1.Pod) { j.evicted.Insert(victim.UID) }

// Preempted implements kubelet.Witness.
func (j *Journal) Preempted(*v1.Pod) { j.Run.KubeletPreempted++ }

// Rejected implements kubelet.Witness.
func (j *Journal) Rejected(pod *v1.Pod, verdict lifecycle.PodAdmitResult, others []*v1.Pod, excuse kubelet.Excuse) {
	addTo(&j.Run.Verdicts, result.Rejection{
		Pod: pod.Name, Namespace: pod.Namespace, Node: pod.Spec.NodeName,
		Reason: verdict.Reason, Message: trace.RejectionPrefix + verdict.Message, AtSeconds: seconds(j.engine.Elapsed()),
		Unpreventable: string(excuse),
	})
	rejection, l := &j.Run.Rejections[len(j.Run.Rejections)-1], j.lifeOf(engine.KeyOf(pod))
	j.rejected.Insert(pod.UID)
	l.view.load()
	switch excuse {
	case kubelet.Readmission:
		j.Run.RejectedOnReadmission++
		l.view = nil
	case kubelet.UnpublishedPressure:
		j.Run.RejectedUnderUnpublishedPressure++
	}
	if l.view != nil {
		rejection.Scheduler, rejection.Unseen = pod.Spec.SchedulerName, j.explain(pod, rejection, l.view, others)
	}
	j.noteRejection(pod, rejection, l.view, others)
	if l.view = nil; j.StopFrom != nil && j.engine.Elapsed() >= *j.StopFrom {
		j.engine.Stop()
	}
}

// Note keeps a remark about the run, once.
func (j *Journal) Note(text string) {
	if !slices.Contains(j.Run.Notes, text) {
		j.Run.Notes = append(j.Run.Notes, text)
	}
}

// Summarise returns the figures at the end of the run.
func (j *Journal) Summarise(fitsSomewhere func(*v1.Pod) bool) result.Run {
	run := j.Run
	run.HeldPods, run.SchedulerPreempted = len(j.held), len(j.evicted)
	slices.Sort(j.bindTimes)
	run.BindP50Seconds, run.BindP99Seconds = percentile(j.bindTimes, 50), percentile(j.bindTimes, 99)

	j.judgeWorkloads(&run, j.countPods(&run, fitsSomewhere), j.usage.end)
	j.usage.summarise(&run)
	start, rolled := j.usage.trace.Rollout()
	timeRollout(&run, time.Duration(start), rolled)
	return run
}

// percentile is by nearest rank.
func percentile(sorted []time.Duration, percent int) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return seconds(sorted[(len(sorted)*percent+99)/100-1])
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}
