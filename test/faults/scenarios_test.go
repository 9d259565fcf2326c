package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator"
)

func header(duration string) string {
	return "{apiVersion: preadmit.io/v1, kind: Trace, duration: " + duration + "}"
}

func run(t *testing.T, options simulator.Options, documents ...string) simulator.Run {
	t.Helper()
	result, err := scenario{documents: documents, options: options}.replay(t.Context())
	must(t, err)
	return result
}

func TestOneSeedGivesOneHistoryUnderFaults(t *testing.T) {
	for seed := range 20 {
		s := newScenario(seed)
		s.options.Detail = true
		if diff := cmp.Diff(run(t, s.options, s.documents...), run(t, s.options, s.documents...)); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
	}
}

// Where each call of the gate fails at once, nothing but a webhook's latency may differ from stock.
func TestWithTheGateDownTheClusterDoesWhatStockDoes(t *testing.T) {
	type outcome struct{ Running, Pending, Rejected, Denied, Parked int }
	outcomeOf := func(r simulator.Run) outcome {
		return outcome{Running: r.Running, Pending: r.Pending, Rejected: r.Rejected, Denied: r.Denied, Parked: r.Parked}
	}
	cluster := []string{
		header("1m"), node("a", "old"), node("b", "old"),
		"{at: 20s, apply: " + workload("Deployment", "web", "replicas: 5,", podSpec("1500m")) + "}",
		"{at: 30s, apply: {apiVersion: v1, kind: Pod, metadata: {name: windows}, spec: " + podSpec("100m", "os: {name: windows}") + "}}",
	}
	want := outcomeOf(run(t, simulator.Options{Policy: simulator.Stock}, cluster...))
	if want.Rejected != 1 {
		t.Fatalf("under stock: %+v", want)
	}
	for _, fault := range []string{
		"kind: Crash, replicas: Both, for: 1m", "kind: Freeze, replicas: Both, for: 1m", "kind: CutOff, replicas: Both, for: 1m",
		"kind: WithdrawRight, replicas: Both, for: 1m, resource: leases", "kind: Uninstall",
	} {
		got := run(t, simulator.Options{Policy: simulator.Gate, StockSchedulers: true}, append(cluster, "{at: 1s, fault: {"+fault+"}}")...)
		if outcomeOf(got) != want || got.BindP99Seconds > 1.1 || len(got.Violations) > 0 {
			t.Errorf("%s: got %+v after %.2f s, want %+v; %v", fault, outcomeOf(got), got.BindP99Seconds, want, got.Violations)
		}
	}
}

// Each second brings a pod that only the gate can save, so the rejections count the seconds without a judge.
func TestHowLongBindingsGoUnjudged(t *testing.T) {
	cluster := []string{header("1m"), node("a", "old")}
	for second := 10; second < 40; second++ {
		spec := podSpec("10m", "os: {name: windows}")
		cluster = append(cluster,
			fmt.Sprintf("{at: %d.5s, apply: {apiVersion: v1, kind: Pod, metadata: {name: p%[1]d}, spec: %s}}", second, spec),
			fmt.Sprintf("{at: %ds, delete: {name: p%d}}", second+2, second))
	}
	for _, test := range []struct {
		fault       string
		least, most int
	}{
		{fault: "kind: Crash, replicas: Standby, for: 1m", least: 0, most: 0},
		{fault: "kind: Restart, for: 1m", least: 0, most: 1},
		{fault: "kind: Crash, for: 2s", least: 2, most: 3},
		{fault: "kind: Crash, for: 1m", least: 10, most: 11},
		{fault: "kind: Freeze, for: 20s", least: 10, most: 11},
		{fault: "kind: CutOff, for: 20s", least: 10, most: 11},
		{fault: "kind: TimeOutWrites, resource: leases, for: 1m", least: 10, most: 15},
		{fault: "kind: SkewClock, replicas: Standby, for: 1m, by: 3h", least: 0, most: 0},
	} {
		got := run(t, simulator.Options{Policy: simulator.Gate, StockSchedulers: true}, append(slices.Clip(cluster), "{at: 15s, fault: {"+test.fault+"}}")...)
		if got.Rejected < test.least || got.Rejected > test.most || len(got.Violations) > 0 {
			t.Errorf("%s: %d were rejected, want %d to %d; %v", test.fault, got.Rejected, test.least, test.most, got.Violations)
		}
	}
}

func TestASchedulersStandbyTakesOver(t *testing.T) {
	got := run(t, simulator.Options{Policy: simulator.Plugin}, header("1m"), node("a", "old"),
		"{at: 10s, fault: {kind: Crash, scheduler: default-scheduler, for: 1m}}",
		"{at: 10s, apply: "+workload("Deployment", "web", "", podSpec("1"))+"}")
	if got.Running != 1 || got.BindP99Seconds < 13 || got.BindP99Seconds > 19 {
		t.Errorf("%d pods run, after %.1f s", got.Running, got.BindP99Seconds)
	}
}

// Without a fault there is one replica, whose Lease is never renewed. That must decide nothing.
func TestAGateThatMeetsNoFaultNeedsNoStandby(t *testing.T) {
	const exact = "{apiVersion: preadmit.io/v1, kind: Trace, duration: 2m, timing: {watchLag: 7ms, apiLatency: 3ms}}"
	isFault := func(document string) bool { return strings.Contains(document, "fault: {") }
	for seed := range 15 {
		s := newScenario(seed)
		options := simulator.Options{Policy: simulator.Gate, StockSchedulers: true}
		cluster := append([]string{exact}, slices.DeleteFunc(s.documents[1:], isFault)...)
		alone := run(t, options, cluster...)
		paired := run(t, options, append(cluster, "{at: 119s, fault: {kind: Freeze, replicas: Standby, for: 1ms}}")...)
		if diff := cmp.Diff(alone, paired); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
	}
}

func TestShrinkingKeepsTheHeaderAndOnlyWhatTheFailureNeeds(t *testing.T) {
	large := scenario{documents: []string{"header", "a", "b", "c", "d"}}
	small := large.shrink(func(s scenario) bool { return slices.Contains(s.documents, "b") && slices.Contains(s.documents, "d") })
	if diff := cmp.Diff([]string{"header", "b", "d"}, small.documents); diff != "" {
		t.Error(diff)
	}
}

func TestABadFaultIsRefusedWithItsPlace(t *testing.T) {
	for fault, want := range map[string]string{
		"kind: Explode, for: 1s":                        `fault.kind: Unsupported value: "Explode"`,
		"kind: Crash":                                   "fault.for: Required value",
		"kind: Crash, for: 1s, by: 1s":                  "fault.by: Forbidden",
		"kind: Crash, for: 1s, replicas: All":           `fault.replicas: Unsupported value: "All"`,
		"kind: Crash, for: 1s, resource: pods":          "fault.resource: Forbidden",
		"kind: Crash, for: 1s, scheduler: ghost":        "scheduler ghost does not exist",
		"kind: FailWrites, for: 1s, resource: secrets":  `fault.resource: Unsupported value: "secrets"`,
		"kind: LagWatch, for: 1s":                       "fault.by: Required value",
		"kind: LagWatch, for: 1s, by: -1s":              "fault.by: Invalid value",
		"kind: LagWatch, for: 1s, by: soon":             "soon",
		"kind: Uninstall, for: 1s":                      "fault.for: Forbidden",
		"kind: Uninstall, scheduler: default-scheduler": "fault.scheduler: Forbidden",
	} {
		s := scenario{documents: []string{node("a", "old"), "{at: 1s, fault: {" + fault + "}}"}, options: simulator.Options{Policy: simulator.Gate}}
		if _, err := s.replay(t.Context()); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "trace.yaml:3") {
			t.Errorf("%s: got %v, want %s", fault, err, want)
		}
	}
}

func TestAParkedPodIsReleasedAlthoughTheFirstWriteConflicts(t *testing.T) {
	const windowsNode = "{apiVersion: v1, kind: Node, metadata: {name: windows}, status: {allocatable: {cpu: 4, memory: 8Gi}, nodeInfo: {operatingSystem: windows}}}"
	got := run(t, simulator.Options{Policy: simulator.Gate, StockSchedulers: true}, header("5m"), node("a", "old"),
		workload("Deployment", "web", "", podSpec("100m", "os: {name: windows}")),
		"{at: 10s, patch: {kind: Deployment, name: web, with: {spec: {replicas: 3}}}}",
		"{at: 20s, apply: "+windowsNode+"}", "{at: 20s, fault: {kind: ConflictWrites, resource: pods, for: 10s}}")
	if got.Parked != 2 || got.Running != 3 || len(got.Violations) > 0 {
		t.Errorf("%d were parked, and %d run; %v", got.Parked, got.Running, got.Violations)
	}
}

func TestAKeepEndsWithinAnHourWithoutUs(t *testing.T) {
	const sandbox = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: s}, handler: s, overhead: {podFixed: {cpu: 500m}}}"
	keepsAfter := func(duration string) (keeps int) {
		// An autoscaler, which counts overhead once, would think that both pods fit one node.
		got := run(t, simulator.Options{Policy: simulator.Gate, KeepObjects: true}, header(duration), sandbox, node("a", "old"), node("b", "old"),
			workload("Deployment", "web", "replicas: 2,", podSpec("1400m", "runtimeClassName: s")), "{at: 1m, fault: {kind: Crash, replicas: Both, for: 2h}}")
		for _, object := range got.Objects {
			if marks.IsStandIn(object) {
				keeps++
			}
		}
		if len(got.Violations) > 0 {
			t.Error(got.Violations)
		}
		return keeps
	}
	if early, late := keepsAfter("50s"), keepsAfter("62m"); early == 0 || late > 0 {
		t.Errorf("there are %d keeps before the crash, and %d an hour after it", early, late)
	}
}
