package replay_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/preadmit/preadmit/simulator"
)

// The helpers below write one YAML document each. A node has 4 CPUs.

func node(name, status string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: 4, memory: 8Gi}, %s}}", name, status)
}

func podSpec(cpu, extra string) string {
	return fmt.Sprintf("{containers: [{name: c, image: c, resources: {requests: {cpu: %s}}}], %s}", cpu, extra)
}

func pod(name, cpu, extra string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}", name, podSpec(cpu, extra))
}

func deployment(replicas int, strategy, annotations, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, strategy: {%s},
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}, annotations: {%s}}, spec: %s}}}`, replicas, strategy, annotations, spec)
}

func at(time, action string) string { return fmt.Sprintf("{at: %s, %s}", time, action) }

func TestStockClusterBehaviour(t *testing.T) {
	const (
		update    = "patch: {kind: Deployment, name: web, with: {spec: {template: {spec: {containers: [{name: c, image: new}]}}}}}"
		sandboxed = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: s}, handler: s, overhead: {podFixed: {cpu: 1}}}"
		high      = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}"
	)
	type outcome struct {
		Rejection                                              string
		Running, Pending, KubeletPreempted, SchedulerPreempted int
		// StartedAfter is when the last pod started, rounded down to 10 s.
		StartedAfter int
	}
	n := node("node", "")
	besideOverhead := []string{sandboxed, pod("a", "1", "runtimeClassName: s"), at("10s", "apply: "+pod("b", "2", "nodeName: node"))}
	tests := []struct {
		name      string
		documents []string
		want      outcome
	}{
		{"a surge with no room stalls", []string{n, deployment(2, "rollingUpdate: {maxSurge: 1, maxUnavailable: 0}", "", podSpec("2", "")), at("10s", update)},
			outcome{Running: 2, Pending: 1}},
		{"a stopping pod keeps its room", []string{n, deployment(1, "rollingUpdate: {maxSurge: 0, maxUnavailable: 1}", "preadmit.io/stop-after: 20s", podSpec("3", "")), at("10s", update)},
			outcome{Running: 1, StartedAfter: 30}},
		{"but no longer than its grace period", []string{n, deployment(1, "type: Recreate", "preadmit.io/stop-after: 1h", podSpec("3", "terminationGracePeriodSeconds: 10")), at("10s", update)},
			outcome{Running: 1, StartedAfter: 20}},
		{"the pods of a deleted node are replaced", []string{n, deployment(1, "", "", podSpec("3", "")), at("10s", "delete: {kind: Node, name: node}"), at("10s", "apply: "+node("next", ""))},
			outcome{Running: 1, StartedAfter: 50}},
		{"a scheduler preempts", []string{n, high, pod("low", "3", ""), at("10s", "apply: "+pod("high", "3", "priorityClassName: high"))},
			outcome{Running: 1, SchedulerPreempted: 1, StartedAfter: 10}},
		{"a kubelet preempts for a critical pod", []string{n, pod("low", "3", ""), at("10s", "apply: "+pod("dns", "3", "nodeName: node, priorityClassName: system-node-critical"))},
			outcome{Running: 1, KubeletPreempted: 1, StartedAfter: 10}},
		{"a deferred resize is granted when room is freed", []string{
			n, pod("a", "1", ""), pod("b", "2", ""), at("10s", "resize: {name: a, containers: [{name: c, resources: {requests: {cpu: 3}}}]}"),
			at("20s", "delete: {name: b}"), at("30s", "apply: "+pod("c", "2", "nodeName: node")),
		}, outcome{Rejection: "OutOfcpu", Running: 1}},
		{"a 1.37 kubelet counts overhead twice", append([]string{n}, besideOverhead...), outcome{Rejection: "OutOfcpu", Running: 1}},
		{"a 1.35 kubelet counts it once", append([]string{node("node", "nodeInfo: {kubeletVersion: v1.35.0}")}, besideOverhead...), outcome{Running: 2, StartedAfter: 10}},
		{"a Windows node takes a Windows pod on any host", []string{node("node", "nodeInfo: {operatingSystem: windows}"), pod("a", "1", "os: {name: windows}")}, outcome{Running: 1}},
		{"and rejects a Linux pod", []string{node("node", "nodeInfo: {operatingSystem: windows}"), pod("a", "1", "os: {name: linux}")}, outcome{Rejection: "PodOSNotSupported"}},
		{"an unsafe sysctl is forbidden", []string{n, pod("a", "1", "securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}")}, outcome{Rejection: "SysctlForbidden"}},
		{"a scheduler that is down binds nothing", []string{"{apiVersion: preadmit.io/v1, kind: Trace, schedulers: [{name: default-scheduler, down: true}]}", n, pod("a", "1", "")},
			outcome{Pending: 1}},
		{"a rate limit spaces bindings", []string{"{apiVersion: preadmit.io/v1, kind: Trace, schedulers: [{name: default-scheduler, qps: 0.1, burst: 1}]}", n, deployment(3, "", "", podSpec("1", ""))},
			outcome{Running: 3, StartedAfter: 20}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			run := replay(t, parse(t, test.documents...), simulator.Stock, 1)[0]
			got := outcome{"", run.Running, run.Pending, run.KubeletPreempted, run.SchedulerPreempted, int(run.FinishSeconds/10) * 10}
			for _, rejection := range run.Rejections {
				got.Rejection += rejection.Reason
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAUsersSchedulerConfigurationDecidesPlacement(t *testing.T) {
	const binPacking = `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{
  plugins: {score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit}]}},
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]}`
	documents := []string{node("a", ""), node("b", ""), deployment(2, "", "", podSpec("1", "")), at("10s", "apply: "+pod("whole-node", "4", ""))}
	spread := replay(t, parse(t, documents...), simulator.Stock, 1)[0]
	packed := replay(t, parse(t, append(documents, binPacking)...), simulator.Stock, 1)[0]
	if spread.Pending != 1 || packed.Pending != 0 {
		t.Errorf("%d pods are Pending when spread and %d when packed, want 1 and 0", spread.Pending, packed.Pending)
	}
}
