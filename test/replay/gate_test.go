package replay_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/scenarios"
)

var clusters = flag.Int("clusters", 300, "how many random clusters to run under the gate")

// harmed counts rejected and preempted pods, but not those created with their nodeName.
func harmed(run simulator.Run) int {
	count := run.KubeletPreempted
	for _, rejection := range run.Rejections {
		if rejection.Scheduler != "" {
			count++
		}
	}
	return count
}

// In these, a DaemonSet's first pod comes late, after pods of higher priority have filled all but a static pod's room.
func TestALateDaemonSetPodLeavesRoomForAStaticPod(t *testing.T) {
	for _, seed := range []int{5170, 5448} {
		result, err := simulator.Replay(t.Context(), parse(t, randomCluster(seed)), []simulator.Options{{Policy: simulator.Gate, Seed: 1, StockSchedulers: true}}, nil)
		if err != nil || harmed(result.Runs[0]) > 0 {
			t.Errorf("cluster %d: %v, %+v", seed, err, result)
		}
	}
}

func TestTheGateClosesEveryRaceForAnyScheduler(t *testing.T) {
	for _, name := range scenarios.Names() {
		// The scenario "stranded" has no race. It has a pod on the node that only a rejection reveals.
		if _, apart := chainExpectations[name]; apart || name == "stranded" {
			continue
		}
		var options []simulator.Options
		for seed := range int64(scenarioSeeds) {
			options = append(options, simulator.Options{Policy: simulator.Gate, Seed: seed, StockSchedulers: seed%2 == 0})
		}
		result, err := simulator.Replay(t.Context(), load(t, name), options, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, run := range result.Runs {
			if harmed(run)+run.PendingThatFit+run.PendingDaemonSetPods > 0 {
				t.Errorf("%s, seed %d: %+v", name, run.Seed, run)
			}
		}
	}
}

// randomCluster is a few nodes that are asked for more than fits, by up to three
// schedulers, while nodes come and go and pods are resized.
func randomCluster(seed int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	lag := func() string { return pick("1ms..5ms", "2ms..50ms", "20ms..300ms", "1ms..1s") }
	when := func(from, to int) string { return fmt.Sprint(1000*from+random.IntN(1000*(to-from)), "ms") }
	poolNode := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {karpenter.sh/nodepool: a}}, status: {allocatable: {cpu: 4, memory: 8Gi}}}", name)
	}
	workload := func(kind, name, replicas, spec string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}}}", kind, name, replicas, spec)
	}
	schedulers := []string{"default-scheduler", "second", "third"}[:1+random.IntN(3)]
	var tuned []string
	for _, name := range schedulers {
		tuned = append(tuned, fmt.Sprintf("{name: %s, watchLag: %s, %s}", name, lag(), pick("", "", "qps: 5, burst: 2")))
	}
	const critical, webPriority = "priorityClassName: system-node-critical", "priorityClassName: high"
	// The static pod is critical, as real ones are. A stock scheduler would evict its mirror pod
	// again and again, with or without the gate, and that frees nothing.
	agentPriority := pick(critical, "")
	documents := []string{
		fmt.Sprintf("{apiVersion: preadmit.io/v1, kind: Trace, duration: 8m, timing: {watchLag: %s, apiLatency: %s}, schedulers: [%s]}",
			lag(), pick("1ms..5ms", "1ms..100ms"), strings.Join(tuned, ", ")),
		"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: s}, handler: s, overhead: {podFixed: {cpu: 250m}}}",
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}",
		fmt.Sprintf("{apiVersion: preadmit.io/v1, kind: StaticPod, metadata: {name: proxy}, mirrorAfter: %s, spec: %s}", pick("50ms", "1s..20s"), podSpec("200m", critical)),
		workload("DaemonSet", "agent", "", podSpec("300m", agentPriority)),
		poolNode("keeper"),
	}
	for i := range 1 + random.IntN(3) {
		documents = append(documents, poolNode(fmt.Sprint("old-", i)))
		if random.IntN(3) == 0 {
			documents = append(documents, at(when(10, 30), fmt.Sprintf("delete: {kind: Node, name: old-%d}", i)))
		}
	}
	for i := range random.IntN(3) {
		documents = append(documents, at(when(8, 30), "apply: "+poolNode(fmt.Sprint("new-", i))))
	}
	// Bare pods, so that each is surely there to be resized. Nothing may preempt them.
	for i := range random.IntN(4) {
		name := fmt.Sprint("db-", i)
		documents = append(documents, pod(name, "500m", "priorityClassName: high, schedulerName: "+pick(schedulers...)),
			at(pick(when(10, 11), when(10, 20)), fmt.Sprintf("resize: {name: %s, containers: [{name: c, resources: {requests: {cpu: %s}}}]}", name, pick("100m", "1500m", "2500m", "9"))))
	}
	if random.IntN(3) == 0 {
		documents = append(documents, at(when(10, 11), "apply: "+pod("debug", "1", "nodeName: keeper")))
	}
	for i := range 1 + random.IntN(4) {
		name := fmt.Sprint("web-", i)
		spec := podSpec(pick("300m", "700m", "1100m", "1700m"), "schedulerName: "+pick(schedulers...)+", "+pick("", "", "runtimeClassName: s", webPriority))
		documents = append(documents, at(pick("10s", when(10, 11)), "apply: "+workload("Deployment", name, fmt.Sprintf("replicas: %d,", 1+random.IntN(10)), spec)))
		if random.IntN(2) == 0 {
			documents = append(documents, at(when(12, 30), fmt.Sprintf("patch: {kind: Deployment, name: %s, with: {spec: {template: {spec: {containers: [{name: c, image: new}]}}}}}", name)))
		}
	}
	if random.IntN(3) == 0 {
		documents = append(documents, at(when(12, 30), "patch: {kind: DaemonSet, name: agent, with: {spec: {template: {spec: {containers: [{name: c, image: new}]}}}}}"))
	}
	return strings.Join(documents, "\n---\n")
}

// Half of the clusters have the plugin too. A tenth also run under stock, to show that they race.
func TestRandomClustersUnderTheGate(t *testing.T) {
	const stockEvery = 10
	var harmedUnderStock atomic.Int32
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := range *clusters {
		text := randomCluster(seed)
		cluster := parse(t, text)
		options := []simulator.Options{{Policy: simulator.Gate, Seed: 1, StockSchedulers: seed%2 == 0, Detail: true}}
		if seed%stockEvery == 0 {
			options = append(options, simulator.Options{Policy: simulator.Stock, Seed: 1, Duration: 35 * time.Second})
		}
		group.Go(func() error {
			result, err := simulator.Replay(ctx, cluster, options, nil)
			if err != nil {
				return fmt.Errorf("cluster %d: %w\n%s", seed, err, text)
			}
			if len(result.Runs) > 1 && harmed(result.Runs[1]) > 0 {
				harmedUnderStock.Add(1)
			}
			if run := result.Runs[0]; harmed(run)+run.PendingThatFit+createdAfter(run, restStart-time.Minute) > 0 {
				t.Errorf("cluster %d: %d harmed, %d stranded and %d preempted. Save this, and run preadmit replay FILE --policy gate --stock-schedulers=%v\n%s",
					seed, harmed(run), run.PendingThatFit, run.SchedulerPreempted, options[0].StockSchedulers, text)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	sampled := (*clusters + stockEvery - 1) / stockEvery
	t.Logf("stock harms pods in %d of %d clusters", harmedUnderStock.Load(), sampled)
	if 4*int(harmedUnderStock.Load()) < sampled {
		t.Error("the clusters are too easy to show anything")
	}
}
