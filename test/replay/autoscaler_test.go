package replay_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/preadmit/preadmit/simulator"
)

// pool has nodes that boot in a minute.
func pool(name string, cpus int, extra string) string {
	return fmt.Sprintf("{apiVersion: preadmit.io/v1, kind: NodePool, metadata: {name: %s}, bootDelay: 1m, template: {allocatable: {cpu: %d, memory: 8Gi}}, %s}", name, cpus, extra)
}

func TestTheAutoscaler(t *testing.T) {
	const (
		anHour = "{apiVersion: preadmit.io/v1, kind: Trace, duration: 1h}"
		agent  = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {priorityClassName: system-node-critical, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}}}}`
		claim   = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk}}"
		diskInB = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
  spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}}`
		mountsIt = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	)
	type outcome struct {
		Running, Pending, Added, Removed, Stranded int
		// StartedAfter is when the last pod started, in whole minutes.
		StartedAfter int
	}
	four := deployment(4, "", "", podSpec("2", ""))
	for name, test := range map[string]struct {
		documents []string
		want      outcome
	}{
		"adds what the pods need, once":     {[]string{pool("a", 4, "max: 9"), four}, outcome{Running: 4, Added: 2, StartedAfter: 1}},
		"starts with its minimum":           {[]string{pool("a", 4, "min: 2, max: 9"), four}, outcome{Running: 4}},
		"stops at its maximum":              {[]string{pool("a", 4, "max: 1"), four}, outcome{Running: 2, Pending: 2, Added: 1, StartedAfter: 1}},
		"leaves room for DaemonSets":        {[]string{pool("a", 4, "max: 9"), agent, four}, outcome{Running: 8, Added: 4, StartedAfter: 1}},
		"adds nothing for a giant":          {[]string{pool("a", 4, "max: 9"), pod("giant", "5", "")}, outcome{Pending: 1}},
		"takes the cheaper pool":            {[]string{pool("a", 4, "max: 9, pricePerHour: 1"), pool("b", 8, "max: 9, pricePerHour: 1.5"), four}, outcome{Running: 4, Added: 1, StartedAfter: 1}},
		"waits out start-up taints":         {[]string{pool("a", 4, "max: 9, startupTaintsFor: 2m, startupTaints: [{key: cni, effect: NoSchedule}]"), four}, outcome{Running: 4, Added: 2, StartedAfter: 3}},
		"boots in the zone of a volume":     {[]string{pool("a", 4, "min: 1, max: 9, zones: [a, b]"), claim, diskInB, pod("db", "1", mountsIt)}, outcome{Running: 1, Added: 1, Removed: 1, StartedAfter: 1}},
		"cannot help in another zone":       {[]string{pool("a", 4, "min: 1, max: 9, zones: [a]"), claim, diskInB, pod("db", "1", mountsIt)}, outcome{Pending: 1}},
		"removes nodes down to its min":     {[]string{pool("a", 4, "min: 1, max: 9"), four, at("5m", "delete: {kind: Deployment, name: web}")}, outcome{Added: 1, Removed: 1, StartedAfter: 1}},
		"strands a pod that only we refuse": {[]string{pool("a", 4, "min: 1, max: 9"), pod("a", "1", "os: {name: windows}")}, outcome{Pending: 1, Stranded: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			run := replay(t, parse(t, append(test.documents, anHour)...), simulator.Plugin, 1)[0]
			scaled := run.Autoscaling
			if diff := cmp.Diff(test.want, outcome{run.Running, run.Pending, scaled.NodesAdded, scaled.NodesRemoved, scaled.Stranded, int(run.FinishSeconds / 60)}); diff != "" || run.Rejected > 0 {
				t.Errorf("%d rejected, and %s", run.Rejected, diff)
			}
		})
	}
}

func TestNodeHoursAndCostCoverTheWholeDuration(t *testing.T) {
	run := replay(t, parse(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 2h}", node("other", ""), pool("a", 4, "min: 2, max: 2, pricePerHour: 0.25"),
		at("30m", "delete: {kind: Node, name: other}")), simulator.Stock, 1)[0]
	if run.PeakNodes != 3 || run.NodeHours != 4.5 || run.Cost == nil || *run.Cost != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestARolloutWaitsForReadinessAndMinReadySeconds(t *testing.T) {
	for change, wantSeconds := range map[string]int{
		"template: {spec: {containers: [{name: c, image: new}]}}":                                                                   0,
		"minReadySeconds: 20, template: {spec: {containers: [{name: c, image: new}]}}":                                              40,
		"template: {spec: {containers: [{name: c, readinessProbe: {initialDelaySeconds: 30, tcpSocket: {port: 1}}}]}}":              60,
		"minReadySeconds: 20, template: {metadata: {annotations: {preadmit.io/ready-after: 30s}}, spec: {containers: [{name: c}]}}": 100,
	} {
		run := replay(t, parse(t, node("node", ""), deployment(2, "rollingUpdate: {maxSurge: 1, maxUnavailable: 0}", "", podSpec("1", "")),
			at("1m", "patch: {kind: Deployment, name: web, with: {spec: {"+change+"}}}")), simulator.Stock, 1)[0]
		if !run.Finished || int(run.RolloutSeconds/10)*10 != wantSeconds {
			t.Errorf("%s: finished is %v after %vs, want about %ds", change, run.Finished, run.RolloutSeconds, wantSeconds)
		}
	}
}

func TestAPodThatIsEvictedLaterDoesNotProlongTheRollout(t *testing.T) {
	scale := func(time string, replicas int) string {
		return at(time, fmt.Sprintf("patch: {kind: Deployment, name: web, with: {spec: {replicas: %d}}}", replicas))
	}
	run := replay(t, parse(t, node("node", ""), deployment(3, "", "", podSpec("1", "")), scale("10s", 1), scale("1m", 2), at("5m", "evict: {max: 1}")), simulator.Stock, 1)[0]
	if !run.Finished || int(run.RolloutSeconds/10) != 5 || run.FinishSeconds < 300 {
		t.Errorf("got %+v", run)
	}
}
