package replay_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preadmit/preadmit/simulator"
)

var (
	productionClusters = flag.Int("production-clusters", 6, "how many production-like clusters to run")
	productionFirst    = flag.Int("production-first", 0, "the seed of the first")
)

// oneRequest is the longest that an API request takes here. The gate adds one to
// each binding, and the plugin to a tight one, so that much is allowed in any case.
const oneRequest = 0.01

// costs are the figures in which a policy may be no worse than stock. More is worse.
var costs = map[string]func(simulator.Run) float64{
	"pods not running":    func(r simulator.Run) float64 { return -float64(r.Running) },
	"preemptions":         func(r simulator.Run) float64 { return float64(r.SchedulerPreempted + r.KubeletPreempted) },
	"p50 seconds to bind": func(r simulator.Run) float64 { return r.BindP50Seconds },
	"p99 seconds to bind": func(r simulator.Run) float64 { return r.BindP99Seconds },
}

// comparison adds up how runs differ from stock's on the same clusters.
type comparison struct {
	rejected, running int
	// inReach leaves out what the default scheduler does to its own pods with no
	// help from the secondary one. Only the gate can prevent that.
	inReach int
	// causes counts rejections by their first cause, and by whose pod it was.
	causes map[string]int
	// worse is the sum of the differences in each cost, and apart of their sizes.
	worse, apart  map[string]float64
	roomy, onTime int
}

func (c *comparison) add(stock, run simulator.Run) {
	c.rejected += run.Rejected
	c.running += run.Running
	for _, r := range run.Rejections {
		cause := r.Reason
		if len(r.Unseen) > 0 {
			cause = string(r.Unseen[0].Cause)
		}
		if r.Scheduler == "secondary" || cause == "OtherScheduler" {
			c.inReach++
		}
		c.causes[cause+", a pod of "+r.Scheduler]++
	}
	for name, cost := range costs {
		c.worse[name] += cost(run) - cost(stock)
		c.apart[name] += math.Abs(cost(run) - cost(stock))
	}
	ours := podsByWorkload(run)
	for workload, pods := range podsByWorkload(stock) {
		for i, pod := range pods[:min(len(pods), len(ours[workload]))] {
			// Runs drift apart, so a pod is the same one only if it was created at the same moment.
			if twin := ours[workload][i]; math.Abs(twin.Created-pod.Created) < 0.1 && hadRoomToSpare(stock, pod) {
				c.roomy++
				if twin.Bound != nil && *twin.Bound-twin.Created < *pod.Bound-pod.Created+0.1 {
					c.onTime++
				}
			}
		}
	}
}

func podsByWorkload(run simulator.Run) map[string][]*simulator.PodHistory {
	pods := map[string][]*simulator.PodHistory{}
	for _, pod := range run.Detail.Pods {
		pods[pod.Workload] = append(pods[pod.Workload], pod)
	}
	return pods
}

// hadRoomToSpare says that the node which stock chose could have taken a second
// such pod, from the pod's creation until 5 s after its binding.
func hadRoomToSpare(stock simulator.Run, pod *simulator.PodHistory) bool {
	if pod.Bound == nil {
		return false
	}
	node := stock.Detail.Nodes[slices.IndexFunc(stock.Detail.Nodes, func(n *simulator.NodeHistory) bool { return n.Name == pod.Node })]
	for i, level := range node.Requested {
		ended := i+1 < len(node.Requested) && node.Requested[i+1].At <= pod.Created
		if !ended && level.At < *pod.Bound+5 &&
			(level.MilliCPU+pod.Requests.MilliCPU > node.Allocatable.MilliCPU || level.MemoryBytes+pod.Requests.MemoryBytes > node.Allocatable.MemoryBytes) {
			return false
		}
	}
	return node.Joined <= pod.Created
}

// createdAfter counts the pods that a loop of preemptions or rejections keeps making.
func createdAfter(run simulator.Run, rest time.Duration) (count int) {
	for _, pod := range run.Detail.Pods {
		if pod.Created > rest.Seconds() && !strings.HasPrefix(pod.Workload, "Job/") {
			count++
		}
	}
	return count
}

func endsInALoopOutOfReach(run simulator.Run) bool {
	late := slices.DeleteFunc(slices.Clone(run.Rejections), func(r simulator.Rejection) bool { return r.AtSeconds < restStart.Seconds() })
	return len(late) > 0 && !slices.ContainsFunc(late, func(r simulator.Rejection) bool { return r.Scheduler == "secondary" })
}

// Under the gate, half of the clusters have the plugin too.
func TestProductionClusters(t *testing.T) {
	names := []string{"stock", "stock with another seed", "plugin", "gate"}
	const stock, reseeded, plugin, gate = 0, 1, 2, 3
	totals := make([]comparison, len(names))
	for i := range totals {
		totals[i] = comparison{causes: map[string]int{}, worse: map[string]float64{}, apart: map[string]float64{}}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *productionFirst; seed < *productionFirst+*productionClusters; seed++ {
		group.Go(func() error {
			result, err := simulator.Replay(ctx, parse(t, productionCluster(seed)), []simulator.Options{
				{Policy: simulator.Stock, Seed: 1, Detail: true}, {Policy: simulator.Stock, Seed: 2, Detail: true},
				{Policy: simulator.Plugin, Seed: 1, Detail: true}, {Policy: simulator.Gate, Seed: 1, Detail: true, StockSchedulers: seed%2 == 0},
			}, nil)
			if err != nil {
				return fmt.Errorf("cluster %d: %w", seed, err)
			}
			mu.Lock()
			defer mu.Unlock()
			t.Logf("cluster %d, %d nodes: rejected %d under stock and %d under the plugin, which run %d and %d", seed, result.Runs[stock].PeakNodes,
				result.Runs[stock].Rejected, result.Runs[plugin].Rejected, result.Runs[stock].Running, result.Runs[plugin].Running)
			for i, run := range result.Runs {
				totals[i].add(result.Runs[stock], run)
				// Only the gate can stop a loop between the default scheduler and a kubelet.
				loops := createdAfter(run, restStart) > 0 && (i == gate || !endsInALoopOutOfReach(run))
				if i >= plugin && (run.PendingThatFit > 0 || loops) || i == gate && harmed(run) > 0 {
					t.Errorf("cluster %d under %s: %d harmed, %d stranded, and %d made in a loop. To print it: -run PrintProduction -production-first %[1]d -v",
						seed, names[i], harmed(run), run.PendingThatFit, createdAfter(run, restStart))
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	for i, total := range totals {
		t.Logf("%s: %d rejected, %d within the plugin's reach, %d running; %d of %d pods with room to spare bound on time",
			names[i], total.rejected, total.inReach, total.running, total.onTime, total.roomy)
		for _, cause := range slices.Sorted(maps.Keys(total.causes)) {
			t.Logf("  %5d %s", total.causes[cause], cause)
		}
		for _, name := range slices.Sorted(maps.Keys(costs)) {
			worse := total.worse[name] / float64(*productionClusters)
			noise := totals[reseeded].apart[name] / float64(*productionClusters)
			t.Logf("  %s: %+.3f for each cluster, where stock differs from itself by %.3f", name, worse, noise)
			allowed := max(noise, oneRequest)
			// Where preemptors of two schedulers fight over a full cluster, the plugin alone evicts fewer pods, and ends with slightly fewer running.
			if i == plugin && name == "pods not running" {
				allowed = max(allowed, float64(totals[stock].running)/400/float64(*productionClusters))
			}
			if i >= plugin && worse > allowed {
				t.Errorf("%s is worse than stock in %s", names[i], name)
			}
		}
		if i >= plugin && 100*total.onTime < 99*total.roomy {
			t.Errorf("%s delays pods that had room to spare", names[i])
		}
	}
	// One bad cluster decides a small sample, which therefore has a lower bar.
	percent := 90
	if *productionClusters < 30 {
		percent = 80
	}
	if totals[stock].inReach == 0 || 100*totals[plugin].inReach > (100-percent)*totals[stock].inReach {
		t.Errorf("the plugin does not remove %d%% of the rejections within its reach", percent)
	}
}

func TestPrintProductionCluster(t *testing.T) {
	text := productionCluster(*productionFirst)
	if notes := parse(t, text).Notes; len(notes) > 0 {
		t.Errorf("parts were skipped: %q", notes)
	}
	t.Log("\n" + text)
}
