package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

func replicated(kind, name, fields, annotations, spec string) string {
	return (&production{}).controller(kind, name, fields, annotations, spec)
}

func copies(count int, document string) string {
	return strings.Replace(document, "metadata: {", fmt.Sprintf("metadata: {annotations: {preadmit.io/copies: '%d'}, ", count), 1)
}

const urgent = "schedulerName: secondary, priorityClassName: high"

// steadyTiming leaves no delay that matters in a race to chance, and makes API writes instant. The plugin's
// extra write for a tight fit then shifts nothing, so a run with it can be compared with stock's seed by seed.
const steadyTiming = "watchLag: 6ms, apiLatency: 0s, schedulingCycle: 500us, statusReport: 12ms, podStart: 1500ms,"

// pluginAgainstStock counts the seeds in which the plugin alone harms more pods than stock, and fewer.
// It must run as many pods in each.
func pluginAgainstStock(t *testing.T, cluster *trace.Trace, seeds int) (worse, better int) {
	t.Helper()
	harm := func(run simulator.Run) int { return harmed(run) + run.SchedulerPreempted }
	plugin := replay(t, cluster, simulator.Plugin, seeds)
	for i, stock := range replay(t, cluster, simulator.Stock, seeds) {
		if plugin[i].Running < stock.Running {
			t.Errorf("seed %d: the plugin alone runs %d pods, and stock %d", stock.Seed, plugin[i].Running, stock.Running)
		}
		switch {
		case harm(plugin[i]) > harm(stock):
			worse++
		case harm(plugin[i]) < harm(stock):
			better++
		}
	}
	return worse, better
}

func TestPreemptingBesideAnotherScheduler(t *testing.T) {
	const seeds = 8
	preemption := func(preemptorCPU, victimSpec string) []string {
		return []string{
			highPriority,
			copies(3, node("node", "")),
			replicated("Deployment", "batch", "replicas: 12,", "", podSpec("1", victimSpec)),
			at("20s", "apply: "+deployment(3, "", "", podSpec(preemptorCPU, urgent))),
		}
	}
	for name, test := range map[string]struct {
		duration, timing   string
		documents          []string
		running, preempted int
		webWaits           float64
	}{
		"a preemptor needs one victim": {"40s", "", preemption("1", ""), 12, 3, 3},
		"a preemptor needs two":        {"40s", "", preemption("2", ""), 9, 6, 3},
		"its victims leave at once":    {"40s", "", preemption("2", "terminationGracePeriodSeconds: 0"), 9, 6, 5},
		"its victims take minutes":     {"10m", "podStop: 10s..190s,", preemption("2", "terminationGracePeriodSeconds: 200"), 9, 6, 200},
		"its victim is a DaemonSet pod": {"309s", "", []string{
			highPriority, node("node", ""), replicated("DaemonSet", "logs", "", "", podSpec("1", "")), at("9s", "apply: "+pod("web", "4", urgent)),
		}, 1, 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			withTiming := func(timing string) *trace.Trace {
				header := fmt.Sprintf("{apiVersion: preadmit.io/v1, kind: Trace, duration: %s, timing: {%s}}", test.duration, timing)
				return parse(t, append([]string{header}, test.documents...)...)
			}
			cluster := withTiming(test.timing)
			var options []simulator.Options
			for seed := range int64(seeds) {
				options = append(options, simulator.Options{Policy: simulator.Gate, Seed: seed, StockSchedulers: seed%2 == 0, Detail: true})
			}
			expectThePromise(t, cluster, options, test.running, test.preempted, test.webWaits)

			// The plugin alone loses this race as stock does, and must not lose it worse.
			if worse, _ := pluginAgainstStock(t, withTiming(steadyTiming+test.timing), seeds); worse > 0 {
				t.Errorf("with steady delays, the plugin alone harms more pods than stock in %d seeds", worse)
			}
			// With random delays either side can be unlucky, so this is a sign test at the 5% level.
			worse, better := pluginAgainstStock(t, cluster, seeds)
			coinTosses := distuv.Binomial{N: float64(worse + better), P: 0.5}
			if worse > better && coinTosses.CDF(float64(better)) < 0.05 {
				t.Errorf("the plugin alone harms more pods than stock in %d seeds, and fewer in %d", worse, better)
			}
		})
	}
}

// expectThePromise wants no harm and these counts in every run. webWaits is the longest that a pod called web
// may take to bind.
func expectThePromise(t *testing.T, cluster *trace.Trace, options []simulator.Options, running, preempted int, webWaits float64) {
	t.Helper()
	result, err := simulator.Replay(t.Context(), cluster, options, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range result.Runs {
		if harmed(run)+run.PendingThatFit > 0 || run.Running != running || run.SchedulerPreempted != preempted {
			t.Errorf("%s, seed %d: %d harmed, %d running, %d preempted", run.Policy, run.Seed, harmed(run), run.Running, run.SchedulerPreempted)
		}
		for _, pod := range run.Detail.Pods {
			if strings.HasPrefix(pod.Name, "web") && pod.Bound != nil && *pod.Bound-pod.Created > webWaits {
				t.Errorf("%s, seed %d: %s waited %.2f s", run.Policy, run.Seed, pod.Name, *pod.Bound-pod.Created)
			}
		}
	}
}

func TestOrdinarySituationsKeepThePromise(t *testing.T) {
	const sandboxed = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: s}, handler: s, overhead: {podFixed: {cpu: 300m}}}"
	overheadOn := func(version string) []string {
		return []string{
			"{apiVersion: preadmit.io/v1, kind: Trace, schedulers: [{name: default-scheduler, qps: 2, burst: 1}]}", sandboxed,
			copies(2, node("node", "nodeInfo: {kubeletVersion: "+version+"}")), deployment(8, "", "", podSpec("700m", "runtimeClassName: s")),
		}
	}
	burst := []string{copies(150, node("node", ""))}
	for i := range 30 {
		burst = append(burst, at("10s", "apply: "+copies(10, pod(fmt.Sprint("burst", i), fmt.Sprint(100+20*i, "m"), ""))))
	}
	slowStaticPod := "{apiVersion: preadmit.io/v1, kind: StaticPod, metadata: {name: proxy}, mirrorAfter: 80s, spec: " + podSpec("500m", "priorityClassName: system-node-critical") + "}"
	newNode := func(labels string) string {
		return at("5m", "apply: "+strings.Replace(node("new", ""), "name: new", "name: new, labels: {"+labels+"}", 1))
	}
	for name, test := range map[string]struct {
		documents          []string
		running, preempted int
		webWaits           float64
	}{
		"overhead counts once on 1.36":       {overheadOn("v1.36.2"), 8, 0, 5},
		"and on 1.38":                        {overheadOn("v1.38.0"), 8, 0, 5},
		"a varied burst on an empty cluster": {append(burst, at("10.1s", "apply: "+copies(5, pod("web", "500m", "schedulerName: secondary")))), 305, 0, 0.1},
		"a DaemonSet cannot create its pods": {[]string{
			node("node", ""), at("5s", "apply: "+replicated("DaemonSet", "agent", "", "preadmit.io/refuse-creation: quota", podSpec("1", ""))), at("6s", "apply: "+pod("web", "4", "")),
		}, 1, 0, 5},
		"nodes have no pool label": {[]string{slowStaticPod, node("old", ""), newNode(""), at("5m", "apply: "+deployment(8, "", "", podSpec("1", "")))}, 6, 0, 5},
		"a pool scales from zero": {[]string{
			slowStaticPod, strings.Replace(node("old", ""), "name: old", "name: old, labels: {karpenter.sh/nodepool: a}", 1), at("1m", "delete: {kind: Node, name: old}"),
			newNode("karpenter.sh/nodepool: a"), at("5m", "apply: "+deployment(4, "", "", podSpec("1", ""))),
		}, 3, 0, 5},
	} {
		t.Run(name, func(t *testing.T) {
			var options []simulator.Options
			for seed := range int64(10) {
				options = append(options, simulator.Options{Policy: []simulator.Policy{simulator.Plugin, simulator.Gate}[seed%2], Seed: seed, Detail: true})
			}
			expectThePromise(t, parse(t, test.documents...), options, test.running, test.preempted, test.webWaits)
		})
	}
}

func TestTheGateSteersAStockSchedulerFromANodeThatItKeepsDenying(t *testing.T) {
	cluster := parse(t,
		"{apiVersion: preadmit.io/v1, kind: StaticPod, metadata: {name: large}, mirrorAfter: 90s, spec: "+podSpec("3", "priorityClassName: system-node-critical")+"}",
		strings.Replace(node("old", ""), "name: old", "name: old, labels: {karpenter.sh/nodepool: a}", 1), strings.Replace(node("roomy", ""), "cpu: 4", "cpu: 6", 1),
		at("10s", "apply: "+strings.Replace(node("new", ""), "name: new", "name: new, labels: {karpenter.sh/nodepool: a}", 1)), at("20s", "apply: "+pod("web", "2", "")))
	result, err := simulator.Replay(t.Context(), cluster, []simulator.Options{{Policy: simulator.Gate, StockSchedulers: true}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if run := result.Runs[0]; run.Denied != 1 || run.Rejected > 0 || run.Running != 1 || run.BindP99Seconds > 3 {
		t.Errorf("%d denied, %d rejected and %d running after %.1f s", run.Denied, run.Rejected, run.Running, run.BindP99Seconds)
	}
}
