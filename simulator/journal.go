package simulator

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/trace"
)

// journal watches a run with no lag, and turns it into figures.
type journal struct {
	engine *engine.Engine
	api    *apiserver.Server
	run    Run
	usage  usage

	// lives is keyed by name, which a static pod shares with its mirror pod.
	lives         map[types.NamespacedName]*life
	bindTimes     []time.Duration
	held, evicted sets.Set[types.UID]
	// rejected pods are dead, even before their status says so.
	rejected sets.Set[types.UID]
	// letThrough has the gate's reason for each pod that it allowed against its own verdict.
	letThrough map[types.UID]string
	bystanders *bystanders
	progress   map[string]*progress
	// disruptedFrom is the time from which the lowest availability counts.
	disruptedFrom time.Duration
	// chronicle is nil unless detail is kept.
	chronicle *chronicle
	// stopFrom, if set, is the time from which a rejection ends the run.
	stopFrom *time.Duration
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

func newJournal(c *replay.Cluster, t *trace.Trace, o Options) *journal {
	api := c.API
	j := &journal{
		engine: c.Engine, api: api, usage: usage{trace: t, engine: c.Engine, end: c.End(), byPool: make([]float64, len(t.Pools))},
		run:   Run{Policy: o.Policy, Seed: o.Seed, Placement: o.Placement, Verdicts: newVerdicts(), Workloads: []Workload{}},
		lives: map[types.NamespacedName]*life{}, letThrough: map[types.UID]string{}, bystanders: watchBystanders(c),
		held: sets.New[types.UID](), evicted: sets.New[types.UID](), rejected: sets.New[types.UID](), progress: map[string]*progress{}, disruptedFrom: firstDisruption(t),
	}
	api.Pods.Observe(j.onPod)
	api.Nodes.Observe(j.usage.onNode)
	api.Deployments.Observe(func(change engine.Change[*appsv1.Deployment]) { j.restartProgress(change.Latest()) })
	api.StatefulSets.Observe(func(change engine.Change[*appsv1.StatefulSet]) { j.restartProgress(change.Latest()) })
	if o.Detail {
		j.keepDetail()
	}
	if start, _ := t.Rollout(); o.StopOnRejection {
		j.stopFrom = new(time.Duration(start))
	}
	return j
}

func (j *journal) lifeOf(key types.NamespacedName) *life {
	if j.lives[key] == nil {
		j.lives[key] = &life{}
	}
	return j.lives[key]
}

func (j *journal) onPod(change engine.Change[*v1.Pod]) {
	old, pod, now := change.Old, change.Latest(), j.engine.Elapsed()
	if marks.IsStandIn(pod) {
		return
	}
	if old == nil && marks.IsParked(pod) {
		j.run.Parked++
	}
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
		j.run.FinishSeconds, l.view = seconds(now), nil
	case old.Status.Phase != v1.PodSucceeded && pod.Status.Phase == v1.PodSucceeded && pod.DeletionTimestamp == nil:
		j.run.Succeeded++
	}
	j.noteReadiness(old, change.New)
	j.noteAvailability(change)
}

// Placed implements scheduler.Witness.
func (j *journal) Placed(pod *v1.Pod, saw []fwk.PodInfo) {
	j.lifeOf(engine.KeyOf(pod)).view = &view{at: j.engine.Elapsed(), infos: saw}
}

// SawRecorded, JobFailed, Denied and LetThrough implement replay.Witness.
func (j *journal) SawRecorded(pod types.NamespacedName, node string) {
	j.lifeOf(pod).view = &view{at: j.engine.Elapsed(), pods: slices.DeleteFunc(j.api.PodsOn(node), podutil.IsPodTerminal), estimated: true}
}

func (j *journal) JobFailed() { j.run.FailedJobs++ }

func (j *journal) Denied(pod *v1.Pod, rightly bool) {
	j.run.Denied++
	if rightly {
		j.bystanders.noteRisk(pod)
	}
}

func (j *journal) LetThrough(pod *v1.Pod, why string) { j.letThrough[pod.UID] = why }

// HeldBack implements scheduler.Witness.
func (j *journal) HeldBack(pod *v1.Pod, milliCPU int64) {
	j.held.Insert(pod.UID)
	j.run.HeldBackMilliCPU = max(j.run.HeldBackMilliCPU, milliCPU)
}

// Evicted implements scheduler.Witness.
func (j *journal) Evicted(victim *v1.Pod) {
	if !marks.IsStandIn(victim) {
		j.evicted.Insert(victim.UID)
	}
}

// Displaced implements controllers.Witness.
func (j *journal) Displaced(pod *v1.Pod) {
	if marks.IsStandIn(pod) {
		return
	}
	j.run.Evicted++
	if metav1.GetControllerOfNoCopy(pod) == nil {
		j.Note(fmt.Sprintf("Pod %s was evicted, and has no controller to replace it", engine.KeyOf(pod)))
	}
}

// Preempted implements kubelet.Witness.
func (j *journal) Preempted(*v1.Pod) { j.run.KubeletPreempted++ }

// Rejected implements kubelet.Witness.
func (j *journal) Rejected(pod *v1.Pod, verdict lifecycle.PodAdmitResult, others []*v1.Pod, excuse kubelet.Excuse) {
	j.run.add(Rejection{
		Pod: pod.Name, Namespace: pod.Namespace, Node: pod.Spec.NodeName,
		Reason: verdict.Reason, Message: trace.RejectionPrefix + verdict.Message, AtSeconds: seconds(j.engine.Elapsed()),
		Unpreventable: string(excuse), LetThrough: j.letThrough[pod.UID],
	})
	rejection, l := &j.run.Rejections[len(j.run.Rejections)-1], j.lifeOf(engine.KeyOf(pod))
	j.rejected.Insert(pod.UID)
	j.bystanders.noteRisk(pod)
	l.view.load()
	switch {
	case excuse == kubelet.Readmission:
		j.run.RejectedOnReadmission++
		l.view = nil
	case excuse == kubelet.UnpublishedPressure:
		j.run.RejectedUnderUnpublishedPressure++
	case rejection.LetThrough != "":
		j.run.RejectedOnceLetThrough++
	}
	if l.view != nil {
		rejection.Scheduler = pod.Spec.SchedulerName
		rejection.Unseen, l.view = j.explain(pod, rejection, l.view, others)
	}
	j.noteRejection(pod, rejection, l.view, others)
	if l.view = nil; j.stopFrom != nil && j.engine.Elapsed() >= *j.stopFrom {
		j.engine.Stop()
	}
}

// Note keeps a remark about the run, once.
func (j *journal) Note(text string) {
	if !slices.Contains(j.run.Notes, text) {
		j.run.Notes = append(j.run.Notes, text)
	}
}

func (j *journal) summarise(c *replay.Cluster) Run {
	run := j.run
	run.HeldPods, run.SchedulerPreempted = len(j.held), len(j.evicted)
	slices.Sort(j.bindTimes)
	run.BindP50Seconds, run.BindP99Seconds = percentile(j.bindTimes, 50), percentile(j.bindTimes, 99)

	j.judgeWorkloads(&run, j.countPods(&run, c), j.usage.end)
	run.BystanderWaitSeconds = seconds(j.bystanders.longestWait())
	j.usage.summarise(&run)
	start, rolled := j.usage.trace.Rollout()
	run.timeRollout(time.Duration(start), rolled)
	j.findBlockers(&run, c)
	if a := c.Autoscaler; a != nil {
		run.Autoscaling = &Autoscaling{NodesAdded: a.Added, NodesRemoved: a.Removed, Stranded: len(a.Overlooked)}
	}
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
