package replay_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/source/generate"
	"github.com/preadmit/preadmit/simulator/trace"
)

func generated(tb testing.TB, nodes, pods int, seed int64) *trace.Trace {
	tb.Helper()
	t, err := generate.Trace(generate.Size{Nodes: nodes, Pods: pods}, seed)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func TestEveryPodOfAGeneratedTraceRuns(t *testing.T) {
	for seed, size := range [][2]int{{1, 1}, {1, 200}, {60, 10}, {3, 40}, {20, 600}, {50, 1000}} {
		run := replay(t, generated(t, size[0], size[1], int64(seed)), simulator.Plugin, 1)[0]
		if run.PeakNodes != size[0] || run.Running != size[1] || run.Pending+run.Rejected > 0 || !run.Finished || run.CutOff {
			t.Errorf("%v gives %d nodes, %d running, %d pending, %d rejected", size, run.PeakNodes, run.Running, run.Pending, run.Rejected)
		}
	}
}

func TestTheProductionMixRunsAlikeWithAndWithoutShortcuts(t *testing.T) {
	cluster, err := generate.Production(generate.Size{Nodes: 120, Pods: 1200}, 1)
	if err != nil {
		t.Fatal(err)
	}
	if cmp.Equal(replay(t, cluster, simulator.Plugin, 1)[0], replay(t, generated(t, 120, 1200, 1), simulator.Plugin, 1)[0]) {
		t.Error("the constraints change nothing")
	}
	if run := replay(t, cluster, simulator.Plugin, 1)[0]; run.Running != 1200 {
		t.Errorf("%d pods run", run.Running)
	}
	wantSamePaths(t, "the production mix", cluster, simulator.Options{Policy: simulator.Plugin, Seed: 1})
}

// wantSamePaths compares every pod's node and times.
func wantSamePaths(t *testing.T, name string, cluster *trace.Trace, options simulator.Options) {
	t.Helper()
	options.Detail = true
	plain := options
	plain.NoShortcuts = true
	result, err := simulator.Replay(t.Context(), cluster, []simulator.Options{plain, options}, nil)
	if err != nil {
		t.Fatal(name, err)
	}
	if diff := cmp.Diff(result.Runs[0], result.Runs[1]); diff != "" {
		t.Errorf("%s under %s, plain (-) and with the shortcut (+): %.3000s", name, options.Policy, diff)
	}
}

func TestTheShortcutDecidesAsUpstreamDoes(t *testing.T) {
	for _, name := range scenarios.Names() {
		wantSamePaths(t, name, load(t, name), simulator.Options{Policy: simulator.Plugin, Seed: 1})
	}
	for seed := range 30 {
		policy := []simulator.Policy{simulator.Stock, simulator.Plugin, simulator.Gate}[seed%3]
		wantSamePaths(t, fmt.Sprint("random cluster ", seed), parse(t, randomCluster(seed)), simulator.Options{Policy: policy, Seed: 1, Duration: 35 * time.Second})
	}
	// Beyond 100 nodes, a scheduler looks at only some.
	wantSamePaths(t, "generated", generated(t, 250, 1500, 1), simulator.Options{Policy: simulator.Plugin, Seed: 1})
	wantSamePaths(t, "a placement", generated(t, 120, 300, 2), simulator.Options{Policy: simulator.Stock, Seed: 1, Placement: "best-fit"})
	wantSamePaths(t, "preemptions", parse(t, productionCluster(200)), simulator.Options{Policy: simulator.Plugin, Seed: 1})
	wantSamePaths(t, "a pod that changes while it waits", parse(t,
		"{apiVersion: preadmit.io/v1, kind: Trace, timing: {schedulingCycle: 1s}}",
		"{apiVersion: v1, kind: Node, metadata: {name: node}, spec: {taints: [{key: k, effect: NoSchedule}]}, status: {allocatable: {cpu: 4, memory: 8Gi}}}",
		pod("first", "1", ""), pod("second", "1", ""),
		at("500ms", "patch: {kind: Pod, name: second, with: {spec: {tolerations: [{operator: Exists}]}}}"),
	), simulator.Options{Policy: simulator.Stock, Seed: 1})
	wantSamePaths(t, "constraints", load(t, "testdata/constraints.yaml"), simulator.Options{Policy: simulator.Plugin, Seed: 1})
}

// Pods that name their node reach its kubelet whatever room it has.
func TestTheKubeletsCacheChangesNoVerdict(t *testing.T) {
	reasons := sets.New[string]()
	for seed := range uint64(60) {
		c := constrained{rand.New(rand.NewPCG(seed, 1))}
		allocatable := func() string {
			return fmt.Sprintf("allocatable: {cpu: %s, memory: %s, pods: %s, ephemeral-storage: %s}", c.oneOf("1", "9"), c.oneOf("1Gi", "9Gi"), c.oneOf("3", "110"), c.oneOf("0", "2Gi", "90Gi"))
		}
		documents := []string{
			"{apiVersion: v1, kind: Node, metadata: {name: node}, spec: {taints: [" + c.oneOf("", "", "{key: k, effect: NoExecute}") + "]}, status: {" + allocatable() + "}}",
			at("5s", "patch: {kind: Node, name: node, with: {status: {"+allocatable()+"}}}"),
		}
		for i := range 12 {
			documents = append(documents, at(fmt.Sprint(1+i, "s"), fmt.Sprintf(
				"apply: {apiVersion: v1, kind: Pod, metadata: {name: p%d, labels: {%s}}, spec: {nodeName: node, %scontainers: [{name: c, image: c, %sresources: {requests: {cpu: %s, memory: %s, ephemeral-storage: %s}}}]}}",
				i, c.oneOf("", "", "", "", "kubernetes.io/os: windows"),
				c.oneOf("", "", "", "", "tolerations: [{operator: Exists}], ", "nodeSelector: {disk: ssd}, ", "os: {name: windows}, ", "securityContext: {supplementalGroupsPolicy: Strict}, ", c.named()),
				c.oneOf("", "", "", "ports: [{containerPort: 80, hostPort: 80}], "), c.oneOf("0", "250m", "500m"), c.oneOf("0", "256Mi", "512Mi"), c.oneOf("0", "1Gi"))))
		}
		cluster := parse(t, documents...)
		wantSamePaths(t, fmt.Sprint("seed ", seed), cluster, simulator.Options{Policy: simulator.Stock, Seed: 1})
		reasons = reasons.Union(sets.KeySet(replay(t, cluster, simulator.Stock, 1)[0].RejectedByReason))
	}
	if missing := sets.New("OutOfcpu", "OutOfmemory", "OutOfpods", "OutOfephemeral-storage", "TaintToleration", "NodeAffinity", "NodePorts",
		"PodOSNotSupported", "PodOSSelectorNodeLabelDoesNotMatch", "SupplementalGroupsPolicyNotSupported").Difference(reasons); len(missing) > 0 {
		t.Errorf("these reasons no longer come up: %v", sets.List(missing))
	}
}
