package shortcut

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	upstream "k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

// twins is two of upstream's schedulers that are told the same things. One is left
// as it is, and the other has a Chooser. Any difference between them fails the test.
type twins struct {
	t           *testing.T
	ctx         context.Context
	plain, fast *side
	chooser     *Chooser
	attempts    int
}

// side is one scheduler. Its informers never run, so a test fills their stores itself.
type side struct {
	*upstream.Scheduler
	profile  framework.Framework
	snapshot *internalcache.Snapshot
	factory  informers.SharedInformerFactory
}

// setting changes the default configuration, and may register a plugin.
type setting func(*schedconfig.KubeSchedulerProfile, frameworkruntime.Registry)

func newTwins(t *testing.T, settings ...setting) *twins {
	t.Helper()
	config, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	registry := frameworkruntime.Registry{}
	for _, set := range settings {
		set(&config.Profiles[0], registry)
	}
	w := &twins{t: t, ctx: klog.NewContext(t.Context(), logr.Discard())}
	w.plain = w.newSide(config.DeepCopy(), registry)
	w.fast = w.newSide(config.DeepCopy(), registry)
	w.chooser, err = New(w.ctx, w.fast.Scheduler, config, w.fast.snapshot)
	w.check(err)
	return w
}

func (w *twins) newSide(config *schedconfig.KubeSchedulerConfiguration, registry frameworkruntime.Registry) *side {
	client := &fake.Clientset{}
	s := &side{snapshot: internalcache.NewEmptySnapshot(), factory: informers.NewSharedInformerFactory(client, 0)}
	var err error
	s.Scheduler, err = upstream.New(w.ctx, client, s.factory, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		upstream.WithProfiles(config.Profiles...),
		upstream.WithFrameworkOutOfTreeRegistry(registry),
		upstream.WithParallelism(1),
		upstream.WithNodeInfoSnapshot(s.snapshot),
	)
	w.check(err)
	s.profile = s.Profiles[v1.DefaultSchedulerName]
	return s
}

func (w *twins) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// both makes a change on each side, and expects it to succeed.
func (w *twins) both(change func(*side) error) {
	w.t.Helper()
	w.check(change(w.plain))
	w.check(change(w.fast))
}

func (w *twins) addNodes(nodes ...*v1.Node) {
	for _, node := range nodes {
		w.plain.Cache.AddNode(logr.Discard(), node)
		w.fast.Cache.AddNode(logr.Discard(), node)
	}
}

func (w *twins) updateNode(old, node *v1.Node) {
	w.plain.Cache.UpdateNode(logr.Discard(), old, node)
	w.fast.Cache.UpdateNode(logr.Discard(), old, node)
}

func (w *twins) removeNode(node *v1.Node) {
	w.both(func(s *side) error { return s.Cache.RemoveNode(logr.Discard(), node) })
}

func (w *twins) addPods(pods ...*v1.Pod) {
	for _, pod := range pods {
		w.both(func(s *side) error { return s.Cache.AddPod(logr.Discard(), pod) })
	}
}

// nominate reserves a node for a pod that is not bound, as preemption does.
func (w *twins) nominate(pod *v1.Pod, nodeName string) {
	pod.Status.NominatedNodeName = nodeName
	for _, s := range []*side{w.plain, w.fast} {
		w.check(s.factory.Core().V1().Pods().Informer().GetStore().Add(pod))
		s.SchedulingQueue.Add(w.ctx, pod)
	}
	w.chooser.NoteNomination(nodeName)
}

// nodeView is what plugins can read of a node's pods.
type nodeView struct {
	Name               string
	Pods               []types.UID
	Requested, NonZero framework.Resource
	Ports              fwk.HostPortInfo
}

func (s *side) nodes() []fwk.NodeInfo {
	nodes, _ := s.snapshot.List() // it cannot fail
	return nodes
}

func (s *side) views() []nodeView {
	var views []nodeView
	for _, node := range s.nodes() {
		info := node.(*framework.NodeInfo)
		view := nodeView{Name: info.Node().Name, Requested: *info.Requested.Clone(), NonZero: *info.NonZeroRequested, Ports: info.UsedPorts}
		// A resource that was used once may linger with an amount of 0.
		maps.DeleteFunc(view.Requested.ScalarResources, func(_ v1.ResourceName, amount int64) bool { return amount == 0 })
		for _, pod := range info.Pods {
			view.Pods = append(view.Pods, pod.GetPod().UID)
		}
		slices.Sort(view.Pods)
		views = append(views, view)
	}
	return views
}

func (w *twins) updateSnapshots() {
	w.t.Helper()
	w.both(func(s *side) error { return s.Cache.UpdateSnapshot(logr.Discard(), s.snapshot) })
}

func (w *twins) expectEqualSnapshots() {
	w.t.Helper()
	w.updateSnapshots()
	want := fmt.Sprintf("%+v", w.plain.views())
	got := fmt.Sprintf("%+v", w.fast.views())
	if want != got {
		w.t.Fatalf("the snapshots differ, upstream's (-) and ours (+): %s", cmp.Diff(want, got))
	}
}

// outcome is all that one attempt decides.
type outcome struct {
	Node string
	// Behind has each scored node, and how far its total is below the best. The
	// shortcut skips a score that is the same for every node, so the totals themselves differ.
	Behind map[string]int64
	Error  string
	// The rest is set for a pod that fits nowhere. AfterEviction is what the filters
	// say of each node without one of its pods, from the state that the attempt left for preemption.
	Plugins                []string
	Reasons, AfterEviction map[string]string
}

// scoreSpy keeps upstream's totals, and breaks its ties as the Chooser does.
type scoreSpy struct {
	framework.Framework
	ties   Ties
	totals map[string]int64
}

func (f scoreSpy) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := f.Framework.RunScorePlugins(ctx, state, pod, nodes)
	for i, score := range scores {
		scores[i].Randomizer = f.ties.Rank(score.Name)
		f.totals[score.Name] = score.TotalScore
	}
	return scores, status
}

// attempt tries a pod on both sides, and returns the outcome that they agree on. It binds nothing.
func (w *twins) attempt(pod *v1.Pod) outcome {
	w.t.Helper()
	w.updateSnapshots()
	w.attempts++
	ties := Ties(uint64(w.attempts) * 0x9e3779b97f4a7c15)

	state := framework.NewCycleState()
	spy := scoreSpy{Framework: w.plain.profile, ties: ties, totals: map[string]int64{}}
	result, err := w.plain.SchedulePod(w.ctx, spy, state, &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}})
	want := w.outcomeOf(w.plain, state, result.SuggestedHost, spy.totals, err)

	state = framework.NewCycleState()
	node, err := w.chooser.Choose(w.ctx, state, pod, ties)
	totals := map[string]int64{}
	if err == nil && len(w.chooser.feasible) > 1 {
		for i, id := range w.chooser.feasible {
			totals[w.chooser.census.nodes[id].name] = w.chooser.totals[i]
		}
	}
	got := w.outcomeOf(w.fast, state, node, totals, err)

	if !reflect.DeepEqual(want, got) {
		w.t.Fatalf("attempt %d, upstream (-) and the shortcut (+): %s\nthe pod: %v", w.attempts, cmp.Diff(want, got), pod)
	}
	return want
}

func (w *twins) outcomeOf(s *side, state fwk.CycleState, node string, totals map[string]int64, err error) outcome {
	if err == nil {
		behind := map[string]int64{}
		for name, total := range totals {
			behind[name] = totals[node] - total
		}
		return outcome{Node: node, Behind: behind}
	}
	fitErr, fitsNowhere := errors.AsType[*framework.FitError](err)
	if !fitsNowhere {
		// The framework wraps a plugin's error in words of its own.
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return outcome{Error: err.Error()}
	}

	o := outcome{
		Error:         err.Error(),
		Plugins:       slices.Sorted(maps.Keys(fitErr.Diagnosis.UnschedulablePlugins)),
		Reasons:       map[string]string{},
		AfterEviction: map[string]string{},
	}
	for _, info := range s.nodes() {
		name := info.Node().Name
		status := fitErr.Diagnosis.NodeToStatus.Get(name)
		o.Reasons[name] = describe(status)
		if status.Code() == fwk.Unschedulable && len(info.GetPods()) > 0 {
			o.AfterEviction[name] = describe(w.filterAfterEviction(s, state.Clone(), fitErr.Pod, info.Snapshot()))
		}
	}
	return o
}

// filterAfterEviction does what preemption does with a node, for the pod on it that has the first UID.
func (w *twins) filterAfterEviction(s *side, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	victim := slices.MinFunc(node.GetPods(), func(a, b fwk.PodInfo) int {
		return strings.Compare(string(a.GetPod().UID), string(b.GetPod().UID))
	})
	w.check(node.RemovePod(logr.Discard(), victim.GetPod()))
	w.check(s.profile.RunPreFilterExtensionRemovePod(w.ctx, state, pod, victim, node).AsError())
	return s.profile.RunFilterPluginsWithNominatedPods(w.ctx, state, pod, node)
}

func describe(status *fwk.Status) string {
	if status.IsSuccess() {
		return "fits"
	}
	return fmt.Sprint(status.Code(), " ", status.Plugin(), " ", slices.Sorted(slices.Values(status.Reasons())))
}
