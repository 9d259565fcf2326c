package scheduler_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/plugin"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/release"
	"github.com/preadmit/preadmit/simulator/internal/scheduler"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Delays are fixed unless a test says otherwise, so that it can name the moment of each binding.
const (
	watchLag   = 100 * time.Millisecond
	cycle      = time.Millisecond
	apiLatency = 10 * time.Millisecond
	// firstAttempt is from the creation of a pod until it is bound, if nothing is in its way.
	firstAttempt = watchLag + cycle + apiLatency
)

// cluster is an API server and one scheduler, with no kubelets or controllers. It is also the scheduler's witness.
type cluster struct {
	t         *testing.T
	ctx       context.Context
	engine    *engine.Engine
	api       *apiserver.Server
	config    scheduler.Config
	scheduler *scheduler.Replicas
	record
}

// record is all that a scheduler did. Its maps are by the name of the pod.
type record struct {
	Bindings []binding
	Saw      map[string][]string
	Limits   map[string][]string
	Held     map[string]int64
	Victims  []string
}

type binding struct {
	Pod, Node string
	At        time.Duration
}

func newCluster(t *testing.T, seed int64, plain bool) *cluster {
	t.Helper()
	config, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{
		t:      t,
		ctx:    klog.NewContext(t.Context(), logr.Discard()),
		engine: engine.New(seed),
		record: record{Saw: map[string][]string{}, Limits: map[string][]string{}, Held: map[string]int64{}},
	}
	timing := trace.Timing{WatchLag: trace.Exactly(watchLag), SchedulingCycle: trace.Exactly(cycle), APILatency: trace.Exactly(apiLatency)}
	c.config = scheduler.Config{KubeSchedulerConfiguration: config, Timing: timing.WithDefaults(), Witness: c, Release: release.BuiltOn, Plain: plain}
	c.api = apiserver.New(c.engine)
	c.api.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		if change.Old != nil && change.New != nil && change.Old.Spec.NodeName != change.New.Spec.NodeName {
			c.Bindings = append(c.Bindings, binding{Pod: change.New.Name, Node: change.New.Spec.NodeName, At: c.engine.Elapsed()})
		}
	})
	c.apply(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10})
	return c
}

// bothWays runs a test with the shortcuts, and with upstream's code alone.
func bothWays(t *testing.T, test func(*cluster)) {
	t.Helper()
	t.Run("shortcuts", func(t *testing.T) { test(newCluster(t, 1, false)) })
	t.Run("plain", func(t *testing.T) { test(newCluster(t, 1, true)) })
}

func (c *cluster) Placed(pod *v1.Pod, saw []fwk.PodInfo) {
	names := []string{}
	for _, other := range saw {
		names = append(names, other.GetPod().Name)
	}
	slices.Sort(names)
	c.Saw[pod.Name] = names
}

func (c *cluster) HeldBack(pod *v1.Pod, milliCPU int64) { c.Held[pod.Name] = milliCPU }
func (c *cluster) Limited(pod *v1.Pod, by string) {
	c.Limits[pod.Name] = append(c.Limits[pod.Name], by)
}
func (c *cluster) Evicted(victim *v1.Pod) { c.Victims = append(c.Victims, victim.Name) }

func (c *cluster) enablePlugin() {
	plugins := c.config.Profiles[0].Plugins
	plugins.MultiPoint.Enabled = append(plugins.MultiPoint.Enabled, schedconfig.Plugin{Name: plugin.Name})
}

func (c *cluster) apply(objects ...trace.Object) {
	for _, object := range objects {
		c.engine.Fail(c.api.Apply(object))
	}
}

func (c *cluster) applyAt(at time.Duration, objects ...trace.Object) {
	c.engine.At(at, func() { c.apply(objects...) })
}

func (c *cluster) pod(name string) *v1.Pod {
	return c.api.Pods.Get(types.NamespacedName{Namespace: "default", Name: name})
}

// removeAt ends a pod at once, as its kubelet would when it has stopped.
func (c *cluster) removeAt(at time.Duration, name string) {
	c.engine.At(at, func() { c.api.Pods.Remove(types.NamespacedName{Namespace: "default", Name: name}) })
}

// runUntil starts the scheduler, if this is the first call, and runs up to a time since the start.
func (c *cluster) runUntil(end time.Duration) {
	c.t.Helper()
	if c.scheduler == nil {
		started, err := scheduler.Start(c.ctx, c.engine, c.api, c.config)
		if err != nil {
			c.t.Fatal(err)
		}
		c.scheduler = started
	}
	if _, err := c.engine.Run(c.ctx, end); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) expectBindings(want ...binding) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.Bindings); diff != "" {
		c.t.Errorf("the bindings differ from what is wanted (-): %s", diff)
	}
}

// makeNode has been ready for a day.
func makeNode(name, cpu string) *v1.Node {
	node := st.MakeNode().Name(name).Label(v1.LabelHostname, name).Label(v1.LabelOSStable, "linux").
		Capacity(map[v1.ResourceName]string{"cpu": cpu, "memory": "64Gi", "pods": "110"}).Obj()
	node.CreationTimestamp = metav1.NewTime(engine.New(0).Now().Add(-24 * time.Hour))
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: node.CreationTimestamp}}
	node.Status.NodeInfo.OperatingSystem = "linux"
	return node
}

func makePod(name, cpu string) *st.PodWrapper {
	return st.MakePod().Namespace("default").Name(name).SchedulerName(v1.DefaultSchedulerName).
		Req(map[v1.ResourceName]string{"cpu": cpu, "memory": "1Gi"})
}

func urgent(pod *st.PodWrapper) *v1.Pod {
	pod.Spec.PriorityClassName = "high"
	return pod.Obj()
}

// denier is a webhook that denies the first bindings that it sees.
type denier struct {
	apiserver.Webhook
	engine  *engine.Engine
	denials int
	askedAt []time.Duration
}

func (c *cluster) denyFirst(denials int) *denier {
	d := &denier{engine: c.engine, denials: denials}
	c.api.Webhook = d
	return d
}

func (*denier) ReviewUnbound(_ *v1.Pod, answer func(bool)) { answer(false) }

func (d *denier) ReviewBinding(_ *v1.Pod, _ string, answer func(error)) {
	d.askedAt = append(d.askedAt, d.engine.Elapsed())
	if len(d.askedAt) <= d.denials {
		answer(errors.New("denied"))
		return
	}
	answer(nil)
}
