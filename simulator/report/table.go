package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/table"
	"github.com/preadmit/preadmit/simulator"
)

// rows puts the gain first and its price below.
var rows = []struct {
	label  string
	figure func(simulator.Run) float64
	unit   string
	// rare leaves out a row of zeros.
	rare bool
}{
	{"Rejected by a kubelet", func(r simulator.Run) float64 { return float64(r.Rejected) }, "", false},
	{"  after its restart", func(r simulator.Run) float64 { return float64(r.RejectedOnReadmission) }, "", true},
	{"  for unseen pressure", func(r simulator.Run) float64 { return float64(r.RejectedUnderUnpublishedPressure) }, "", true},
	{"Preempted by a kubelet", func(r simulator.Run) float64 { return float64(r.KubeletPreempted) }, "", false},
	{"Preempted by a scheduler", func(r simulator.Run) float64 { return float64(r.SchedulerPreempted) }, "", false},
	{"Running at the end", func(r simulator.Run) float64 { return float64(r.Running) }, "", false},
	{"Pending at the end", func(r simulator.Run) float64 { return float64(r.Pending) }, "", false},
	{"Succeeded", func(r simulator.Run) float64 { return float64(r.Succeeded) }, "", true},
	{"Jobs failed", func(r simulator.Run) float64 { return float64(r.FailedJobs) }, "", true},
	{"Time to bind, p99", func(r simulator.Run) float64 { return r.BindP99Seconds }, "s", false},
	{"Last pod started at", func(r simulator.Run) float64 { return r.FinishSeconds }, "s", false},
	{"CPUs held back, peak", func(r simulator.Run) float64 { return float64(r.HeldBackMilliCPU) / 1000 }, "", false},
	{"Nodes, peak", autoscaled(func(r simulator.Run) float64 { return float64(r.PeakNodes) }), "", true},
	{"Node-hours", autoscaled(func(r simulator.Run) float64 { return r.NodeHours }), "", true},
	{"Cost", func(r simulator.Run) float64 { return ptr.Deref(r.Cost, 0) }, "", true},
}

// summary has a heading, and a row for each figure with a column for each policy.
func summary(policies []policyRuns) [][]string {
	line := func(label string, cell func(policyRuns) string) []string {
		cells := []string{label}
		for _, runs := range policies {
			cells = append(cells, cell(runs))
		}
		return cells
	}
	corner := ""
	if len(policies) > 0 && len(policies[len(policies)-1]) > 1 {
		corner = fmt.Sprintf("Mean of %d seeds", len(policies[len(policies)-1]))
	}
	lines := [][]string{line(corner, func(runs policyRuns) string { return string(runs[0].Policy) })}
	for _, row := range rows {
		if !row.rare || slices.ContainsFunc(policies, func(runs policyRuns) bool { return mean(runs, row.figure) > 0 }) {
			lines = append(lines, line(row.label, func(runs policyRuns) string { return table.Number(mean(runs, row.figure)) + row.unit }))
		}
	}
	return lines
}

// autoscaled is zero for a trace without pools.
func autoscaled(figure func(simulator.Run) float64) func(simulator.Run) float64 {
	return func(r simulator.Run) float64 {
		if r.Autoscaling == nil {
			return 0
		}
		return figure(r)
	}
}

func writeTable(out *strings.Builder, policies []policyRuns) {
	aligned := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	for _, line := range summary(policies) {
		_, _ = fmt.Fprintf(aligned, "%-24s\t%s\t\n", line[0], strings.Join(line[1:], "\t")) // a Builder takes every write
	}
	_ = aligned.Flush()
}

// writeRemarks says what the table alone would hide.
func writeRemarks(out *strings.Builder, runs policyRuns, recording *simulator.Verdicts) {
	remark := func(format string, args ...any) {
		fmt.Fprintf(out, "\n%s: %s\n", runs[0].Policy, fmt.Sprintf(format, args...))
	}
	if runs[0].Policy == simulator.Recorded && recording != nil {
		if maps.Equal(byNodeAndReason(runs[0].Rejections), byNodeAndReason(recording.Rejections)) {
			remark("the log holds %s too, on the same nodes and for the same reasons.", count(recording.Rejected, "rejection"))
		} else {
			remark("the log holds %s, which differ from these by node or reason.", count(recording.Rejected, "rejection"))
		}
	}
	if n := mean(runs, func(r simulator.Run) int { return r.Denied }); n > 0 {
		remark("bindings denied and tried again: %s.", table.Number(n))
	}
	if n := mean(runs, func(r simulator.Run) int { return r.PendingDaemonSetPods }); n > 0 {
		remark("DaemonSet pods left Pending: %s.", table.Number(n))
	}
	if n := mean(runs, func(r simulator.Run) int { return r.PendingThatFit }); n > 0 {
		remark("Pending pods that would fit on some node: %s.", table.Number(n))
	}
	if n := mean(runs, autoscaled(func(r simulator.Run) float64 { return float64(r.Autoscaling.Stranded) })); n > 0 {
		remark("Pending pods that the autoscaler adds no node for, since stock filters see room: %s.", table.Number(n))
	}
	if slices.ContainsFunc(runs, func(r simulator.Run) bool { return r.CutOff }) {
		remark("the cluster was still busy when the time was up; --duration gives it longer.")
	}
}

func byNodeAndReason(rejections []simulator.Rejection) map[[2]string]int {
	counts := map[[2]string]int{}
	for _, r := range rejections {
		counts[[2]string{r.Node, r.Reason}]++
	}
	return counts
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
