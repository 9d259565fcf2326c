package replay_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// fewerPercent is how many of stock's rejections the plugin must spare in each recording.
var fewerPercent = map[string]int{"overhead": 100, "rollout": 95, "new-nodes": 95, "new-nodes-critical": 95, "two-schedulers": 95, "resize": 0}

func recording(t *testing.T, name string) *trace.Trace {
	t.Helper()
	folder := os.Getenv("PREADMIT_RECORDINGS")
	if folder == "" {
		t.Skip("PREADMIT_RECORDINGS does not name a folder of recorded audit logs")
	}
	return load(t, filepath.Join(folder, name))
}

func byNodeAndReason(rejections []simulator.Rejection) map[string]int {
	counts := map[string]int{}
	for _, r := range rejections {
		counts[r.Node+" "+r.Reason]++
	}
	return counts
}

func TestTheRecordedPolicyComputesWhatWasRecorded(t *testing.T) {
	for _, name := range []string{"rollout", "new-nodes", "new-nodes-critical", "sidecars", "overhead", "two-schedulers", "resize", "sysctl"} {
		t.Run(name, func(t *testing.T) {
			log := recording(t, name)
			result, err := simulator.Replay(t.Context(), log, []simulator.Options{{Policy: simulator.Recorded}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			want := byNodeAndReason(result.Recording.Rejections)
			if (len(want) == 0) != (name == "sidecars") {
				t.Errorf("the log holds %v", want)
			}
			if diff := cmp.Diff(want, byNodeAndReason(result.Runs[0].Rejections)); diff != "" {
				t.Error(diff)
			}

			log.Steps = slices.DeleteFunc(log.Steps, func(s trace.Step) bool { return s.End != nil && (s.End.Rejected() || s.End.Preempted()) })
			if diff := cmp.Diff(want, byNodeAndReason(replay(t, log, simulator.Recorded, 1)[0].Rejections)); diff != "" {
				t.Errorf("with the recorded verdicts taken out: %s", diff)
			}

			for object := range log.AllObjects() {
				if node, ok := object.(*v1.Node); ok {
					cpu := node.Status.Allocatable.Cpu()
					cpu.Mul(2)
					node.Status.Allocatable[v1.ResourceCPU] = *cpu
				}
			}
			if got := replay(t, log, simulator.Recorded, 1)[0].RejectedByReason["OutOfcpu"]; got > 0 {
				t.Errorf("with allocatable doubled, %d OutOfcpu remain", got)
			}
		})
	}
}

func TestThePluginSparesTheRecordedRollouts(t *testing.T) {
	if testing.Short() {
		t.Skip("1,400 runs")
	}
	const seeds = 100
	for name, percent := range fewerPercent {
		t.Run(name, func(t *testing.T) {
			log := recording(t, name)
			stockRuns := replay(t, log, simulator.Stock, seeds)
			pluginRuns := replay(t, log, simulator.Plugin, seeds)
			stock := stockRuns.totals()
			plugin := pluginRuns.totals()
			t.Logf("stock %+v, plugin %+v", stock, plugin)
			if stock.rejected == 0 || 100*plugin.rejected > (100-percent)*stock.rejected {
				t.Errorf("want %d%% fewer rejections", percent)
			}
			if plugin.pendingDaemonSetPods+plugin.pendingThatFit > 0 || plugin.schedulerPreempted > stock.schedulerPreempted {
				t.Error("the plugin strands or preempts pods")
			}
			for i := range seeds {
				if delay := pluginRuns[i].BindP99Seconds - stockRuns[i].BindP99Seconds; delay > 5 {
					t.Errorf("seed %d: the plugin adds %.1f s to the p99 time to bind", i+1, delay)
				}
			}
		})
	}
	t.Run("sidecars", func(t *testing.T) {
		log := recording(t, "sidecars")
		for _, run := range slices.Concat(replay(t, log, simulator.Stock, seeds), replay(t, log, simulator.Plugin, seeds)) {
			if run.Rejected > 0 || run.Running != 18 {
				t.Errorf("%s, seed %d: %d rejected and %d running", run.Policy, run.Seed, run.Rejected, run.Running)
			}
		}
	})
}
