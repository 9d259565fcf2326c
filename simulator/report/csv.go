package report

import (
	"fmt"
	"io"
	"strconv"

	"github.com/preadmit/preadmit/internal/table"
	"github.com/preadmit/preadmit/simulator"
)

// CSV writes a row for each run.
func CSV(w io.Writer, result *simulator.Result) error {
	heading := []string{
		"policy", "seed", "rejected", "kubelet_preempted", "scheduler_preempted", "running", "pending", "bind_p50_seconds", "bind_p99_seconds",
		"finished", "rollout_seconds", "held_back_milli_cpu", "peak_nodes", "node_hours", "cost", "bystander_wait_seconds",
	}
	return table.CSV(w, heading, func(yield func([]string) bool) {
		for _, r := range result.Runs {
			if !yield([]string{
				string(r.Policy), fmt.Sprint(r.Seed), table.Exact(r.Rejected), table.Exact(r.KubeletPreempted), table.Exact(r.SchedulerPreempted),
				table.Exact(r.Running), table.Exact(r.Pending), table.Exact(r.BindP50Seconds), table.Exact(r.BindP99Seconds), strconv.FormatBool(r.Finished),
				table.Exact(r.RolloutSeconds), table.Exact(r.HeldBackMilliCPU), table.Exact(r.PeakNodes), table.Exact(r.NodeHours), table.Optional(r.Cost),
				table.Exact(r.BystanderWaitSeconds),
			}) {
				return
			}
		}
	})
}

// PodsCSV writes a row for each pod of each run that has its Detail.
func PodsCSV(w io.Writer, result *simulator.Result) error {
	heading := []string{"policy", "seed", "namespace", "pod", "workload", "node", "milli_cpu", "memory_bytes", "created", "bound", "started", "ended", "rejected"}
	return table.CSV(w, heading, func(yield func([]string) bool) {
		for _, run := range result.Runs {
			if run.Detail == nil {
				continue
			}
			for _, p := range run.Detail.Pods {
				if !yield([]string{
					string(run.Policy), fmt.Sprint(run.Seed), p.Namespace, p.Name, p.Workload, p.Node, table.Exact(p.Requests.MilliCPU), table.Exact(p.Requests.MemoryBytes),
					table.Exact(p.Created), table.Optional(p.Bound), table.Optional(p.Started), table.Optional(p.Ended), p.Rejected,
				}) {
					return
				}
			}
		}
	})
}
