package plugin_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/pkg/plugin"
)

// bench is a synced scheduler, stepped by hand.
type bench struct {
	*scheduler.Scheduler
	snapshot *internalcache.Snapshot
	plugin   fwk.Plugin
}

func newBench(tb testing.TB, profile schedconfig.KubeSchedulerProfile, factory frameworkruntime.PluginFactory, nodes, podsPerNode, rivals int) *bench {
	tb.Helper()
	var objects []runtime.Object
	for i := range rivals {
		rival := makePod(fmt.Sprint("rival-", i), 100+i).SchedulerName("other").Obj()
		rival.CreationTimestamp = metav1.NewTime(time.Now().Add(time.Hour)) // so that it counts as new when it is listed
		objects = append(objects, rival)
	}
	for n := range nodes {
		node := makeNode(fmt.Sprint("node-", n))
		node.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("32")
		node.Status.Allocatable[v1.ResourceMemory] = resource.MustParse("128Gi")
		objects = append(objects, node)
		for p := range podsPerNode {
			objects = append(objects, makePod(fmt.Sprintf("pod-%d-%d", n, p), 100).Node(node.Name).Obj())
		}
	}
	b := &bench{snapshot: internalcache.NewEmptySnapshot()}
	capture := func(ctx context.Context, args runtime.Object, handle fwk.Handle) (_ fwk.Plugin, err error) {
		b.plugin, err = factory(ctx, args, handle)
		return b.plugin, err
	}
	var err error
	b.Scheduler, err = newScheduler(tb.Context(), fake.NewSimpleClientset(objects...),
		scheduler.WithProfiles(profile),
		scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{plugin.Name: capture}),
		scheduler.WithNodeInfoSnapshot(b.snapshot))
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

// The first pod takes the fast path. The second needs the full arithmetic.
const roomy, exactFit = 100, 22000

// filterOneNode returns a call of Filter on a node with 100 pods, and that node.
func filterOneNode(tb testing.TB, milliCPU int) (filter func(), node *framework.NodeInfo) {
	tb.Helper()
	b := newBench(tb, profile(tb, ours, ""), plugin.NewFactory(), 1, 100, 0)
	ctx := tb.Context()
	pod := makePod("web", milliCPU).Obj()
	state := framework.NewCycleState()
	if err := b.Cache.UpdateSnapshot(klog.Background(), b.snapshot); err != nil {
		tb.Fatal(err)
	}
	nodes, _ := b.snapshot.List()
	if _, status := b.plugin.(fwk.PreFilterPlugin).PreFilter(ctx, state, pod, nodes); !status.IsSuccess() {
		tb.Fatal(status)
	}
	filterPlugin := b.plugin.(fwk.FilterPlugin)
	return func() {
		if status := filterPlugin.Filter(ctx, state, pod, nodes[0]); !status.IsSuccess() {
			tb.Fatal(status)
		}
	}, nodes[0].(*framework.NodeInfo)
}

func TestFilterDoesNotAllocateForAnUnchangedNode(t *testing.T) {
	for _, milliCPU := range []int{roomy, exactFit} {
		filter, _ := filterOneNode(t, milliCPU)
		if allocations := testing.AllocsPerRun(1000, filter); allocations != 0 {
			t.Errorf("%v allocations for a pod of %dm", allocations, milliCPU)
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	for name, milliCPU := range map[string]int{"unchanged": roomy, "unchanged-exact-fit": exactFit} {
		b.Run(name, func(b *testing.B) {
			filter, _ := filterOneNode(b, milliCPU)
			for b.Loop() {
				filter()
			}
		})
	}
	b.Run("changed", func(b *testing.B) {
		filter, node := filterOneNode(b, roomy)
		for b.Loop() {
			node.Generation++
			filter()
		}
	})
}

// cycle is upstream's scheduling cycle, up to where binding starts.
func (b *bench) cycle(tb testing.TB, pod *v1.Pod) time.Duration {
	tb.Helper()
	ctx := tb.Context()
	logger := klog.Background()
	profile := b.Profiles[pod.Spec.SchedulerName]
	state := framework.NewCycleState()
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	info, err := framework.NewPodInfo(pod)
	check(err)
	start := time.Now()
	check(b.Cache.UpdateSnapshot(logger, b.snapshot))
	result, err := b.SchedulePod(ctx, profile, state, &framework.QueuedPodInfo{PodInfo: info})
	check(err)
	pod.Spec.NodeName = result.SuggestedHost
	check(b.Cache.AssumePod(logger, pod))
	check(profile.RunReservePluginsReserve(ctx, state, pod, pod.Spec.NodeName).AsError())
	return time.Since(start)
}

// BenchmarkCycle alternates two schedulers on like clusters, so that noise hits both alike.
func BenchmarkCycle(b *testing.B) {
	b.Run("no-rivals", func(b *testing.B) { compareCycles(b, plugin.NewFactory(), 0) })
	b.Run("500-kinds-of-rival", func(b *testing.B) { compareCycles(b, plugin.NewFactory(), 500) })
	b.Run("a-plugin-that-does-nothing", func(b *testing.B) {
		compareCycles(b, func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return idle{}, nil }, 0)
	})
}

// idle shows what the framework itself charges for one more filter.
type idle struct{}

func (idle) Name() string { return plugin.Name }

func (idle) Filter(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) *fwk.Status { return nil }

func (idle) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

func compareCycles(b *testing.B, factory frameworkruntime.PluginFactory, rivals int) {
	b.Helper()
	// Rivals count for maxHold, which must outlast the benchmark.
	stock := newBench(b, stockProfile(b, ours), factory, 5000, 10, rivals)
	withPlugin := newBench(b, profile(b, ours, `{"maxHold": "1m"}`), factory, 5000, 10, rivals)
	order := []*bench{stock, withPlugin}
	spent := map[*bench]time.Duration{}
	count := 0
	var ratios []float64
	pair := func() {
		count++
		slices.Reverse(order) // each goes first in turn
		took := map[*bench]time.Duration{}
		for _, cluster := range order {
			took[cluster] = cluster.cycle(b, makePod(fmt.Sprint("web-", count), 100).Obj())
			spent[cluster] += took[cluster]
		}
		ratios = append(ratios, took[stock].Seconds()/took[withPlugin].Seconds())
	}
	// A cycle looks at a tenth of the nodes, and the first look at each costs more.
	for range 10 {
		pair()
	}
	clear(spent)
	ratios = nil
	for b.Loop() {
		pair()
	}
	b.ReportMetric(100*spent[stock].Seconds()/spent[withPlugin].Seconds(), "%-of-stock-speed")
	// On a busy machine a few stalled cycles decide the sums, but not the median.
	slices.Sort(ratios)
	b.ReportMetric(100*ratios[len(ratios)/2], "median-%-of-stock-speed")
	b.ReportMetric(float64(b.N)/spent[stock].Seconds(), "stock-pods/s")
}
