package replay_test

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preadmit/preadmit/simulator"
)

const (
	maxHoldSeconds = 5
	highPriority   = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}"
	runsNowhere    = "os: {name: windows}"
)

func workloadNamed(t *testing.T, run simulator.Run, name string) simulator.Workload {
	t.Helper()
	for _, w := range run.Workloads {
		if strings.HasSuffix(w.Name, "/"+name) {
			return w
		}
	}
	t.Fatalf("no workload is called %s", name)
	return simulator.Workload{}
}

func stockGate(t *testing.T, documents ...string) simulator.Run {
	t.Helper()
	result, err := simulator.Replay(t.Context(), parse(t, documents...), []simulator.Options{{Policy: simulator.Gate, Seed: 1, StockSchedulers: true, Detail: true}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result.Runs[0]
}

func TestABystandersWaitIsMeasured(t *testing.T) {
	const slow = "{apiVersion: preadmit.io/v1, kind: Trace, schedulers: [{name: default-scheduler, qps: 0.1, burst: 1}]}"
	for name, test := range map[string]struct {
		documents []string
		seconds   int
	}{
		"behind a scheduler's rate limit": {[]string{slow, node("node", ""), deployment(3, "", "", podSpec("100m", ""))}, 20},
		"but not while its node was full": {[]string{node("node", ""), pod("first", "4", ""), at("1s", "apply: "+pod("second", "1", "")), at("1m", "delete: {name: first}")}, 0},
	} {
		if got := replay(t, parse(t, test.documents...), simulator.Stock, 1)[0].BystanderWaitSeconds; int(got+0.5) != test.seconds {
			t.Errorf("%s: %.1f s, want %d", name, got, test.seconds)
		}
	}
}

func TestASmallPodStartsAtOnceWhileVictimsAreSlowToExit(t *testing.T) {
	const device = "{terminationGracePeriodSeconds: 300, %s containers: [{name: c, image: c, resources: {limits: {example.com/gpu: 1}}}]}"
	cluster := parse(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 7m}", highPriority,
		copies(4, strings.Replace(node("node", ""), "cpu: 4", "cpu: 4, example.com/gpu: 1", 1)),
		replicated("Deployment", "training", "replicas: 4,", "preadmit.io/stop-after: 280s", fmt.Sprintf(device, "")),
		at("20s", "apply: "+deployment(4, "", "", fmt.Sprintf(device, "schedulerName: secondary, priorityClassName: high,"))),
		at("1m", "apply: "+replicated("Deployment", "small", "", "", podSpec("100m", ""))))
	for _, policy := range []simulator.Policy{simulator.Plugin, simulator.Gate} {
		run := replay(t, cluster, policy, 1)[0]
		if small := workloadNamed(t, run, "small"); small.Running != 1 || run.BystanderWaitSeconds > 1 || run.SchedulerPreempted < 4 {
			t.Errorf("%s: %d were preempted, and a bystander waited %.1f s: %+v", policy, run.SchedulerPreempted, run.BystanderWaitSeconds, small)
		}
	}
}

func TestReplicasThatCanRunNowhereLeaveTheSchedulerItsRate(t *testing.T) {
	run := stockGate(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 5m}", copies(20, node("node", "")),
		at("10s", "apply: "+replicated("Deployment", "hopeless", "replicas: 500,", "", podSpec("10m", runsNowhere))),
		at("15s", "apply: "+replicated("Deployment", "early", "replicas: 20,", "", podSpec("100m", ""))),
		at("2m", "apply: "+replicated("Deployment", "late", "replicas: 20,", "", podSpec("100m", ""))))
	if run.Running != 40 || run.BystanderWaitSeconds > 1 || run.Rejected > 50 || run.Rejected != run.RejectedOnceLetThrough || run.Parked < 400 {
		t.Errorf("%d run, a bystander waited %.1f s, %d were rejected and %d parked", run.Running, run.BystanderWaitSeconds, run.Rejected, run.Parked)
	}
}

func TestPodsThatCanRunNowhereStopPreempting(t *testing.T) {
	run := stockGate(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 20m}", highPriority, copies(3, node("node", "")),
		deployment(12, "", "", podSpec("1", "")),
		at("20s", "apply: "+replicated("Deployment", "hopeless", "replicas: 2,", "", podSpec("1", runsNowhere+", priorityClassName: high"))))
	// The first replacement of each may be created before the gate has asked to see it.
	if run.SchedulerPreempted > 4 || run.Rejected > 4 || workloadNamed(t, run, "web").Running != 12 {
		t.Errorf("%d were preempted, %d were rejected, and %d run", run.SchedulerPreempted, run.Rejected, run.Running)
	}
}

func TestAPodThatCanRunNowhereCrowdsNoOthersOntoOneNode(t *testing.T) {
	run := stockGate(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 2m}", copies(6, node("node", "")),
		pod("hopeless", "100m", runsNowhere), at("1m", "apply: "+deployment(6, "", "", podSpec("500m", ""))))
	used := map[string]bool{}
	for _, p := range run.Detail.Pods {
		if p.Bound != nil {
			used[p.Node] = true
		}
	}
	if len(used) != 6 || run.Rejected > 0 {
		t.Errorf("six pods are on %d nodes, and %d were rejected", len(used), run.Rejected)
	}
}

func TestAPodThatToleratesEverythingIsSteeredToo(t *testing.T) {
	run := stockGate(t, "{apiVersion: preadmit.io/v1, kind: Trace, duration: 2m}", strings.Replace(node("roomy", ""), "cpu: 4", "cpu: 64", 1), node("spare", ""),
		at("1s", "kubelet: {node: roomy, pressure: [DiskPressure]}"), at("30s", "apply: "+deployment(1, "", "", podSpec("1", "tolerations: [{operator: Exists}]"))))
	if run.Denied != 1 || run.Rejected > 0 || run.Running != 1 || run.BindP99Seconds > 3 {
		t.Errorf("%d denied, %d rejected and %d running after %.1f s", run.Denied, run.Rejected, run.Running, run.BindP99Seconds)
	}
}

var troubledClusters = flag.Int("troubled-clusters", 1, "how many production-like clusters to run with further troubles")

// troubledCluster is a production cluster that also has slow victims, pods that can run nowhere,
// and pods that tolerate everything. Its schedulers have kube-scheduler's default API rate.
func troubledCluster(seed int) string {
	p := newProduction(seed)
	schedulerName := func() string { return "schedulerName: " + p.pick("default-scheduler", "secondary") + "," }
	add := func(when time.Duration, name string, replicas int, annotations, spec string) {
		p.add("{at: %v, apply: %s}", when, p.controller("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), annotations, spec))
	}
	// Each node of one pool gets a slow pod, and half of those must make way for a pod that wants the same port.
	pool := p.pools[0]
	withPort := func(extra string) string {
		spec := sizedSpec(100, 64, fmt.Sprintf("nodeSelector: {%s: %s},", pool.label, pool.name), extra)
		return strings.Replace(spec, "image: c,", "image: c, ports: [{containerPort: 80, hostPort: 80}],", 1)
	}
	add(20*time.Second, "slow", 2*pool.nodes, "preadmit.io/stop-after: 1m..3m", withPort("priorityClassName: low, terminationGracePeriodSeconds: 200,"))
	add(p.moment(), "urgent", 1+pool.nodes/2, "", withPort("priorityClassName: high, schedulerName: secondary,"))
	add(p.moment(), "tolerant", 5+p.IntN(20), "", sizedSpec(500, 256, schedulerName(), "tolerations: [{operator: Exists}],"))
	for i := range 1 + p.IntN(2) {
		name := fmt.Sprint("hopeless-", i)
		cause := p.pick(runsNowhere+",", "securityContext: {sysctls: [{name: vm.max_map_count, value: '1'}]},")
		add(p.moment(), name, 50+p.IntN(450), "", sizedSpec(50, 16, cause, p.pick("", "", schedulerName()), p.pick("", "", "priorityClassName: high,")))
		// Under stock they would die by the thousand until the end.
		p.add("{at: %v, delete: {kind: Deployment, name: %s}}", changesEnd+30*time.Second, name)
	}
	for i := range 8 {
		add(changesStart+time.Duration(i)*11*time.Second, fmt.Sprint("healthy-", i), 3, "", sizedSpec(50, 16, schedulerName()))
	}
	return p.String()
}

func TestTroubledClustersDelayNoBystander(t *testing.T) {
	var mu sync.Mutex
	var longest [3]float64
	var rejected, running [3]int
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *productionFirst; seed < *productionFirst+*troubledClusters; seed++ {
		group.Go(func() error {
			result, err := simulator.Replay(ctx, parse(t, troubledCluster(seed)), []simulator.Options{
				{Policy: simulator.Stock, Seed: 1}, {Policy: simulator.Plugin, Seed: 1}, {Policy: simulator.Gate, Seed: 1, StockSchedulers: seed%2 == 0},
			}, nil)
			if err != nil {
				return fmt.Errorf("cluster %d: %w", seed, err)
			}
			mu.Lock()
			defer mu.Unlock()
			stock := result.Runs[0]
			gate := result.Runs[2]
			for i, run := range result.Runs {
				t.Logf("cluster %d under %s: %d rejected, %d running, %d preempted, and a bystander waited %.1f s", seed, run.Policy, run.Rejected, run.Running, run.SchedulerPreempted, run.BystanderWaitSeconds)
				longest[i] = max(longest[i], run.BystanderWaitSeconds)
				rejected[i] += run.Rejected
				running[i] += run.Running
				if run.BystanderWaitSeconds > stock.BystanderWaitSeconds+maxHoldSeconds {
					t.Errorf("cluster %d under %s delays a bystander", seed, run.Policy)
				}
			}
			if preventable := harmed(gate) - hopelessAndLetThrough(gate); preventable+gate.PendingThatFit > 0 {
				t.Errorf("cluster %d under the gate: %d harmed and %d stranded", seed, preventable, gate.PendingThatFit)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("under stock, the plugin and the gate: %d rejected, %d running, and a bystander waited up to %.1f s", rejected, running, longest)
}

// hopelessAndLetThrough counts the only rejections that the gate may allow.
func hopelessAndLetThrough(run simulator.Run) (count int) {
	for _, rejection := range run.Rejections {
		if rejection.LetThrough != "" && strings.HasPrefix(rejection.Pod, "hopeless-") {
			count++
		}
	}
	return count
}
