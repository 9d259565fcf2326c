package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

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
}

func writeTable(out *strings.Builder, policies []policyRuns) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	line := func(label string, cell func(policyRuns) string) {
		cells := make([]string, len(policies))
		for i, runs := range policies {
			cells[i] = cell(runs) + "\t"
		}
		_, _ = fmt.Fprintf(table, "%-24s\t%s\n", label, strings.Join(cells, "")) // a Builder takes every write
	}
	corner := ""
	if len(policies) > 0 && len(policies[len(policies)-1]) > 1 {
		corner = fmt.Sprintf("Mean of %d seeds", len(policies[len(policies)-1]))
	}
	line(corner, func(runs policyRuns) string { return string(runs[0].Policy) })
	for _, row := range rows {
		if row.rare && !slices.ContainsFunc(policies, func(runs policyRuns) bool { return mean(runs, row.figure) > 0 }) {
			continue
		}
		line(row.label, func(runs policyRuns) string { return number(mean(runs, row.figure)) + row.unit })
	}
	_ = table.Flush()
}

// number has two decimals at most, but never shows a rare event as none.
func number(value float64) string {
	if value > 0 && value < 0.005 {
		return "<0.01"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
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
		remark("bindings denied and tried again: %s.", number(n))
	}
	if n := mean(runs, func(r simulator.Run) int { return r.PendingDaemonSetPods }); n > 0 {
		remark("DaemonSet pods left Pending: %s.", number(n))
	}
	if n := mean(runs, func(r simulator.Run) int { return r.PendingThatFit }); n > 0 {
		remark("Pending pods that would fit on some node: %s.", number(n))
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
