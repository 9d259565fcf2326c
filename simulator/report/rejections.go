package report

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/preadmit/preadmit/internal/table"
	"github.com/preadmit/preadmit/internal/terminal"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

func writeRejections(out *strings.Builder, runs policyRuns, all bool) {
	total := map[string]int{}
	for _, run := range runs {
		for reason, n := range run.RejectedByReason {
			total[reason] += n
		}
	}
	shown := map[string]bool{}
	for _, run := range runs {
		for _, rejection := range run.Rejections {
			if shown[rejection.Reason] && !all {
				continue
			}
			shown[rejection.Reason] = true
			heading := string(run.Policy)
			if len(runs) > 1 {
				heading += fmt.Sprintf(", seed %d", run.Seed)
			}
			if n := total[rejection.Reason]; n > 1 && !all {
				heading += fmt.Sprintf(", first of %d", n)
			}
			writeRejection(out, heading, rejection)
		}
	}
}

func writeRejection(out *strings.Builder, heading string, r simulator.Rejection) {
	line := func(format string, args ...any) { fmt.Fprintln(out, terminal.Escape(fmt.Sprintf(format, args...))) }
	line("")
	line("%s: %s rejected %s/%s at %ss with %s", heading, r.Node, r.Namespace, r.Pod, table.Number(r.AtSeconds), r.Reason)
	line("  %s", strings.TrimPrefix(r.Message, trace.RejectionPrefix))
	line("  %s", whyUnforeseen(r))
	amountWidth := 0
	podWidth := 0
	for _, u := range r.Unseen {
		amountWidth = max(amountWidth, len(amount(r.Resource, u.Amount)))
		podWidth = max(podWidth, len(u.Pod))
	}
	for _, u := range r.Unseen {
		line("    %*s  %-*s  %s", amountWidth, amount(r.Resource, u.Amount), podWidth, u.Pod, u.Why)
	}
}

// whyUnforeseen says why the scheduler did not know. If it ends in a colon, the rejection's Unseen follow.
func whyUnforeseen(r simulator.Rejection) string {
	switch {
	case r.Unpreventable == "Readmission":
		return "The pod was running, and its restarted kubelet judged it again."
	case r.Unpreventable != "":
		return "The node's status did not show the pressure yet."
	case r.Scheduler == "":
		return "The pod was created with its nodeName, so no scheduler saw it."
	case r.Reason == "NodeAffinity" || r.Reason == "TaintToleration":
		return fmt.Sprintf("Scheduler %q and the kubelet saw different versions of the node.", r.Scheduler)
	case len(r.Unseen) > 0:
		return fmt.Sprintf("Scheduler %q could not see:", r.Scheduler)
	case r.Resource == "":
		return fmt.Sprintf("Scheduler %q does not make this check.", r.Scheduler)
	default:
		return fmt.Sprintf("Scheduler %q saw every pod that was there when it chose the node.", r.Scheduler)
	}
}

func amount(name v1.ResourceName, value int64) string {
	switch name {
	case "":
		return ""
	case v1.ResourceCPU:
		return fmt.Sprintf("%dm", value)
	default:
		return resource.NewQuantity(value, resource.BinarySI).String()
	}
}
