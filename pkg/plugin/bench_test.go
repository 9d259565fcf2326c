package plugin_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/pkg/plugin"
)

// bench is a synced scheduler with a stock profile beside ours, stepped by hand.
type bench struct {
	*scheduler.Scheduler
	snapshot *internalcache.Snapshot
	plugin   fwk.Plugin
}

func newBench(tb testing.TB, nodes, podsPerNode int) *bench {
	tb.Helper()
	var objects []runtime.Object
	for n := range nodes {
		node := makeNode(fmt.Sprint("node-", n))
		node.Status.Allocatable[v1.ResourceCPU], node.Status.Allocatable[v1.ResourceMemory] = resource.MustParse("32"), resource.MustParse("128Gi")
		objects = append(objects, node)
		for p := range podsPerNode {
			objects = append(objects, makePod(fmt.Sprintf("pod-%d-%d", n, p), 100).Node(node.Name).Obj())
		}
	}
	b, factory := &bench{snapshot: internalcache.NewEmptySnapshot()}, plugin.NewFactory()
	capture := func(ctx context.Context, args runtime.Object, handle fwk.Handle) (_ fwk.Plugin, err error) {
		b.plugin, err = factory(ctx, args, handle)
		return b.plugin, err
	}
	var err error
	b.Scheduler, err = newScheduler(tb.Context(), fake.NewSimpleClientset(objects...),
		scheduler.WithProfiles(stockProfile(tb, "stock"), profile(tb, ours, "")),
		scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{plugin.Name: capture}),
		scheduler.WithNodeInfoSnapshot(b.snapshot))
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

// filterOneNode returns a call of Filter on a node with 100 pods, and that node.
func filterOneNode(tb testing.TB) (filter func(), node *framework.NodeInfo) {
	tb.Helper()
	b, ctx, pod, state := newBench(tb, 1, 100), tb.Context(), makePod("web", 100).Obj(), framework.NewCycleState()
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
	filter, _ := filterOneNode(t)
	if allocations := testing.AllocsPerRun(1000, filter); allocations != 0 {
		t.Errorf("%v allocations for each call", allocations)
	}
}

func BenchmarkFilter(b *testing.B) {
	filter, node := filterOneNode(b)
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			filter()
		}
	})
	b.Run("changed", func(b *testing.B) {
		for b.Loop() {
			node.Generation++
			filter()
		}
	})
}

// cycle is upstream's scheduling cycle, up to where binding starts.
func (b *bench) cycle(tb testing.TB, pod *v1.Pod) time.Duration {
	tb.Helper()
	ctx, logger, profile, state := tb.Context(), klog.Background(), b.Profiles[pod.Spec.SchedulerName], framework.NewCycleState()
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

// BenchmarkCycle alternates the two profiles, so that noise hits both alike.
func BenchmarkCycle(b *testing.B) {
	cluster := newBench(b, 5000, 10)
	spent, count := map[string]time.Duration{}, 0
	pair := func() {
		for _, name := range []string{"stock", ours} {
			count++
			spent[name] += cluster.cycle(b, makePod(fmt.Sprint("web-", count), 100).SchedulerName(name).Obj())
		}
	}
	// A cycle looks at a tenth of the nodes, and the first look at each costs more.
	for range 20 {
		pair()
	}
	clear(spent)
	for b.Loop() {
		pair()
	}
	b.ReportMetric(100*spent["stock"].Seconds()/spent[ours].Seconds(), "%-of-stock-speed")
	b.ReportMetric(float64(b.N)/spent["stock"].Seconds(), "stock-pods/s")
}
