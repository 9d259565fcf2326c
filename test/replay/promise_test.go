package replay_test

import (
	"fmt"
	"strings"
	"testing"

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

// outcomeOf adds up so many seeds of one policy.
func outcomeOf(t *testing.T, cluster *trace.Trace, policy simulator.Policy, seeds int) (harm, running int) {
	t.Helper()
	for _, run := range replay(t, cluster, policy, seeds) {
		harm += harmed(run) + run.SchedulerPreempted
		running += run.Running
	}
	return harm, running
}

func TestPreemptingBesideAnotherScheduler(t *testing.T) {
	const seeds = 8
	preemption := func(header, victims, extra string) []string {
		return []string{
			"{apiVersion: preadmit.io/v1, kind: Trace, " + header + "}", highPriority, copies(3, node("node", "")),
			replicated("Deployment", "batch", "replicas: 12,", "", podSpec("1", extra)), at("20s", "apply: "+deployment(3, "", "", podSpec(victims, urgent))),
		}
	}
	for name, test := range map[string]struct {
		documents          []string
		running, preempted int
		webWaits           float64
	}{
		"a preemptor needs one victim": {preemption("duration: 40s", "1", ""), 12, 3, 3},
		"a preemptor needs two":        {preemption("duration: 40s", "2", ""), 9, 6, 3},
		"its victims leave at once":    {preemption("duration: 40s", "2", "terminationGracePeriodSeconds: 0"), 9, 6, 5},
		"its victims take minutes":     {preemption("duration: 10m, timing: {podStop: 10s..190s}", "2", "terminationGracePeriodSeconds: 200"), 9, 6, 200},
		"its victim is a DaemonSet pod": {[]string{
			highPriority, node("node", ""), replicated("DaemonSet", "logs", "", "", podSpec("1", "")), at("9s", "apply: "+pod("web", "4", urgent)),
		}, 1, 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := parse(t, test.documents...)
			var options []simulator.Options
			for seed := range int64(seeds) {
				options = append(options, simulator.Options{Policy: simulator.Gate, Seed: seed, StockSchedulers: seed%2 == 0, Detail: true})
			}
			expectThePromise(t, cluster, options, test.running, test.preempted, test.webWaits)

			// The plugin alone loses this race as stock does. The two draw different delays, which is worth a tenth.
			stockHarm, stockRunning := outcomeOf(t, cluster, simulator.Stock, seeds)
			pluginHarm, pluginRunning := outcomeOf(t, cluster, simulator.Plugin, seeds)
			if 10*pluginHarm > 11*stockHarm || pluginRunning < stockRunning {
				t.Errorf("the plugin alone harms %d pods and runs %d, and stock %d and %d", pluginHarm, pluginRunning, stockHarm, stockRunning)
			}
		})
	}
}

// expectThePromise takes the longest that a pod called web may take to bind.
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
