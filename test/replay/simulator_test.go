package replay_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/trace"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func load(tb testing.TB, names ...string) *trace.Trace {
	tb.Helper()
	t, err := simulator.Load(simulator.Sources{Names: names})
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func parse(tb testing.TB, documents ...string) *trace.Trace {
	tb.Helper()
	t := &trace.Trace{}
	if err := t.Read("test.yaml", strings.NewReader(strings.Join(documents, "\n---\n"))); err != nil {
		tb.Fatal(err)
	}
	return t
}

type runs []simulator.Run

func replay(tb testing.TB, t *trace.Trace, policy simulator.Policy, seeds int) runs {
	tb.Helper()
	options := make([]simulator.Options, seeds)
	for i := range options {
		options[i] = simulator.Options{Policy: policy, Seed: int64(i + 1)}
	}
	result, err := simulator.Replay(tb.Context(), t, options, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return result.Runs
}

// totals adds up what the tests compare.
type totals struct {
	rejected, kubeletPreempted, schedulerPreempted, pendingDaemonSetPods, pendingThatFit int
}

func (rs runs) totals() (sum totals) {
	for _, r := range rs {
		sum.rejected += r.Rejected
		sum.kubeletPreempted += r.KubeletPreempted
		sum.schedulerPreempted += r.SchedulerPreempted
		sum.pendingDaemonSetPods += r.PendingDaemonSetPods
		sum.pendingThatFit += r.PendingThatFit
	}
	return sum
}

func (rs runs) worstBindSeconds() (worst float64) {
	for _, r := range rs {
		worst = max(worst, r.BindP99Seconds)
	}
	return worst
}

func TestOneSeedGivesOneResultAndAnotherSeedAnother(t *testing.T) {
	for _, name := range scenarios.Names() {
		for _, policy := range []simulator.Policy{simulator.Stock, simulator.Plugin, simulator.Gate} {
			if _, loops := chainExpectations[name]; loops && policy != simulator.Gate {
				continue // the gate's run has every actor, and no loop to wait for
			}
			first := replay(t, load(t, name), policy, 2)
			second := replay(t, load(t, name), policy, 2)
			if diff := cmp.Diff(first, second); diff != "" {
				t.Errorf("%s under %s: %s", name, policy, diff)
			}
			if first[0].Running > 0 && first[0].FinishSeconds == first[1].FinishSeconds {
				t.Errorf("%s under %s: the seed changes nothing", name, policy)
			}
		}
	}
}

// The files in testdata/v1 stand for what users have saved. Never change them.
func TestAVersion1TraceReplays(t *testing.T) {
	saved := load(t, "../../simulator/testdata/v1/trace.yaml")
	if len(saved.Notes) > 0 {
		t.Errorf("parts were skipped: %q", saved.Notes)
	}
	want := []simulator.Workload{{Name: "DaemonSet/kube-system/agent", Running: 2, Finished: true, LowestAvailable: 2}, {Name: "Deployment/default/web", Running: 3, Finished: true, LowestAvailable: 1}}
	if diff := cmp.Diff(want, replay(t, saved, simulator.Plugin, 1)[0].Workloads, cmpopts.IgnoreFields(simulator.Workload{}, "InRollout", "AvailableSeconds", "LimitedBy")); diff != "" {
		t.Error(diff)
	}
	if got := replay(t, saved, simulator.Recorded, 1)[0].RejectedByReason; !cmp.Equal(got, map[string]int{"OutOfcpu": 1}) {
		t.Errorf("the recorded policy rejects %v", got)
	}
}

func TestAVersion1ResultOpensWhole(t *testing.T) {
	file, err := os.Open("../../simulator/testdata/v1/result.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	var result simulator.Result
	if err := decoder.Decode(&result); err != nil {
		t.Fatal(err)
	}
	if len(result.Runs) != 3 || result.Recording.Rejected != 1 || result.Runs[0].Rejections[0].Reason != "OutOfcpu" {
		t.Errorf("got %+v", result)
	}
}

func BenchmarkDemo(b *testing.B) {
	for b.Loop() {
		demo := load(b, scenarios.Default)
		replay(b, demo, simulator.Stock, 1)
		replay(b, demo, simulator.Plugin, 1)
		replay(b, demo, simulator.Gate, 1)
	}
}
