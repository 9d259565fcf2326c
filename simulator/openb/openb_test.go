package openb_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/openb"
	"github.com/preadmit/preadmit/simulator/placement"
)

const (
	nodeList = "sn,cpu_milli,memory_mib,gpu,model\na,32000,65536,4,T4\nb,32000,65536,2,V100\nc,96000,65536,8,A10\nno-gpu,32000,65536,0,\n"
	podList  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\nsmall,1000,1024,1,300,\nlarge,2000,1024,1,600,V100|T4|T4\npair,8000,1024,2,1000,\ncpu,4000,0,0,0,nan\n"
)

func load(tb testing.TB, pods string) (*openb.Trace, error) {
	tb.Helper()
	nodes := filepath.Join(tb.TempDir(), "nodes.csv")
	if err := os.WriteFile(nodes, []byte(nodeList), 0o600); err != nil {
		tb.Fatal(err)
	}
	return openb.Load(nodes, "-", strings.NewReader(pods))
}

func mustLoad(tb testing.TB, pods string) *openb.Trace {
	tb.Helper()
	t, err := load(tb, pods)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func compare(t *testing.T, trace *openb.Trace, options openb.Options) *openb.Comparison {
	t.Helper()
	comparison, err := openb.Compare(t.Context(), trace, options)
	if err != nil {
		t.Fatal(err)
	}
	return comparison
}

func TestEveryPlacementIsRepeatableAndRespectsEachGPU(t *testing.T) {
	trace := mustLoad(t, podList)
	options := openb.Options{Placements: slices.Sorted(maps.Keys(placement.Registry())), Seeds: []int64{1, 2, 3}, KeepPods: true}
	comparison := compare(t, trace, options)
	models := map[string]string{"a": "T4", "b": "V100", "c": "A10"}
	if diff := cmp.Diff(comparison, compare(t, trace, options), cmpopts.IgnoreUnexported(openb.Run{})); diff != "" {
		t.Error(diff)
	}
	for _, result := range comparison.Results {
		for _, run := range result.Runs {
			used := map[string]int{}
			for _, pod := range run.Pods {
				for _, device := range pod.Devices {
					gpu := fmt.Sprint(pod.Node, device)
					used[gpu] += pod.MilliPerGPU
					if used[gpu] > placement.WholeGPU || len(pod.Devices) != pod.GPUs || !pod.Accepts(models[pod.Node]) {
						t.Errorf("%s placed %+v, and that GPU holds %d", result.Placement, pod, used[gpu])
					}
				}
			}
			if arrived := run.Pods[len(run.Pods)-1].ArrivedPercent; arrived < 120 || arrived > 140 || run.Dropped == 0 || run.GPUAllocationPercent < 50 {
				t.Errorf("%s: %v%% arrived and %v%% is allocated", result.Placement, arrived, run.GPUAllocationPercent)
			}
		}
	}
}

func TestAShareMustFitOnOneGPU(t *testing.T) {
	trace := mustLoad(t, "name,cpu_milli,memory_mib,num_gpu,gpu_milli\nshare,1,1,1,600\n")
	if got := compare(t, trace, openb.Options{Placements: []string{"best-fit"}}).Results[0].GPUAllocationPercent.Mean; got != 60 {
		t.Errorf("%v%% is allocated, want 60%%", got)
	}
}

func TestAFaultyPlacementIsAnError(t *testing.T) {
	score := func(points int64) func(placement.Request, *placement.Node) int64 {
		return func(placement.Request, *placement.Node) int64 { return points }
	}
	for want, rule := range map[string]placement.Rule{
		"want 0 to 100": {Score: score(101)},
		"has no room":   {Score: score(1), ChooseGPU: func(placement.Request, *placement.Node) int { return 0 }},
	} {
		registry := frameworkruntime.Registry{"mine": placement.New("mine", func(placement.Environment) placement.Rule { return rule })}
		if _, err := openb.Compare(t.Context(), mustLoad(t, podList), openb.Options{Registry: registry, Placements: []string{"mine"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	want := mustLoad(t, podList)
	if len(want.Nodes) != 3 || want.Pods[1].Models != "T4|V100" {
		t.Errorf("got %+v", want)
	}
	for _, saved := range []string{"\ufeff" + strings.ReplaceAll(podList, "\n", "\r\n"), podList + ",,,,,\n\n  \n", strings.ReplaceAll(podList, ",", ";"), strings.Replace(podList, "name", "Name", 1), strings.ReplaceAll(podList, ",1024,", ", 1024.0 ,")} {
		if diff := cmp.Diff(want.Pods, mustLoad(t, saved).Pods); diff != "" {
			t.Errorf("%q: %s", saved, diff)
		}
	}
	for row, want := range map[string]string{
		"x,1,1,1,1001,":  `stdin:6: gpu_milli is "1001"`,
		"x,1,1,2,500,":   "1000 for several",
		"x,,1,1,500,":    `stdin:6: cpu_milli is ""`,
		"pair,1,1,1,50,": "no other row",
		"x,1":            "stdin:6: the row has 2 fields",
	} {
		if _, err := load(t, podList+row); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", row, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(podList)
	f.Fuzz(func(t *testing.T, pods string) {
		if trace, err := load(t, pods); err == nil && slices.ContainsFunc(trace.Pods, func(p openb.Pod) bool {
			return p.MilliCPU < 0 || p.MemoryBytes < 0 || p.MilliPerGPU > placement.WholeGPU || p.GPUs > 0 && p.MilliPerGPU < 1
		}) {
			t.Errorf("got %+v", trace.Pods)
		}
	})
}

// The figures are from the result table of Weng et al.
func TestTenSeedsMatchThePublishedTable(t *testing.T) {
	data := os.Getenv("PREADMIT_DATA")
	if data == "" || testing.Short() {
		t.Skip("needs PREADMIT_DATA, and a minute")
	}
	trace, err := openb.Load(filepath.Join(data, "openb/openb_node_list_all_node.csv"), filepath.Join(data, "openb/openb_pod_list_default.csv"), nil)
	if err != nil {
		t.Fatal(err)
	}
	published := map[string]float64{"random": 87.47, "dot-product": 90.85, "gpu-clustering": 91.88, "gpu-packing": 92.00, "best-fit": 93.08, "fgd": 95.39}
	if ours := compare(t, trace, openb.Options{Placements: []string{placement.Preadmit}, Seeds: []int64{42, 43}}).Results[0]; ours.GPUAllocationPercent.Mean < 96 {
		t.Errorf("our placement allocates %.2f%%, want 96%% or more", ours.GPUAllocationPercent.Mean)
	}
	options := openb.Options{Placements: slices.Sorted(maps.Keys(published)), Seeds: []int64{42, 43, 44, 45, 46, 47, 48, 49, 50, 51}}
	for _, result := range compare(t, trace, options).Results {
		got := result.GPUAllocationPercent.Mean
		want := published[result.Placement]
		if math.Abs(got-want) > 0.5 {
			t.Errorf("%s allocates %.2f%%, want %.2f%%", result.Placement, got, want)
		}
	}
}
