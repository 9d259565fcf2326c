package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/preadmit/preadmit/simulator"
)

func replicated(kind, name, fields, annotations, spec string) string {
	return (&production{}).controller(kind, name, fields, annotations, spec)
}

func copies(count int, document string) string {
	return strings.Replace(document, "metadata: {", fmt.Sprintf("metadata: {annotations: {preadmit.io/copies: '%d'}, ", count), 1)
}

func TestOrdinarySituationsKeepThePromise(t *testing.T) {
	const (
		high      = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}"
		sandboxed = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: s}, handler: s, overhead: {podFixed: {cpu: 300m}}}"
		urgent    = "schedulerName: secondary, priorityClassName: high"
	)
	preemption := func(victims, extra string) []string {
		return []string{
			high, copies(3, node("node", "")), replicated("Deployment", "batch", "replicas: 12,", "", podSpec("1", extra)),
			at("20s", "apply: "+deployment(3, "", "", podSpec(victims, urgent))),
		}
	}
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
		// webWaits is the longest that a pod called web may take to bind.
		webWaits float64
	}{
		"a preemptor needs one victim":       {preemption("1", ""), 12, 3, 3},
		"a preemptor needs two":              {preemption("2", ""), 9, 6, 3},
		"its victims leave at once":          {preemption("2", "terminationGracePeriodSeconds: 0"), 9, 6, 5},
		"its victims take minutes":           {append(preemption("2", "terminationGracePeriodSeconds: 200"), "{apiVersion: preadmit.io/v1, kind: Trace, timing: {podStop: 10s..190s}}"), 9, 6, 200},
		"its victim is a DaemonSet pod":      {[]string{high, node("node", ""), replicated("DaemonSet", "logs", "", "", podSpec("1", "")), at("9s", "apply: "+pod("web", "4", urgent))}, 1, 1, 3},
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
			result, err := simulator.Replay(t.Context(), parse(t, test.documents...), options, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, run := range result.Runs {
				if harmed(run)+run.PendingThatFit > 0 || run.Running != test.running || run.SchedulerPreempted != test.preempted {
					t.Errorf("%s, seed %d: %d harmed, %d running, %d preempted", run.Policy, run.Seed, harmed(run), run.Running, run.SchedulerPreempted)
				}
				for _, pod := range run.Detail.Pods {
					if strings.HasPrefix(pod.Name, "web") && pod.Bound != nil && *pod.Bound-pod.Created > test.webWaits {
						t.Errorf("%s, seed %d: %s waited %.2f s", run.Policy, run.Seed, pod.Name, *pod.Bound-pod.Created)
					}
				}
			}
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
	if run := result.Runs[0]; run.Denied < 2 || run.Rejected > 0 || run.Running != 1 || run.BindP99Seconds > 10 {
		t.Errorf("%d denied, %d rejected and %d running after %.1f s", run.Denied, run.Rejected, run.Running, run.BindP99Seconds)
	}
}
