package diagnose

import (
	"regexp"
	"strings"

	"github.com/preadmit/preadmit/internal/causes"
)

// clue is something that a paste says around a rejection. It favours a cause, and never proves one.
type clue struct {
	cause  causes.Cause
	weight float64
	why    string
}

const machine = `(?:kubelets?|nodes?|k3s|rke2|k0s|microk8s|minikube|machines?|servers?|hosts?|vms?|cluster|workers?|instances?)`

// wordings are matched against text in lower case.
var wordings = []struct {
	pattern *regexp.Regexp
	cause   causes.Cause
	weight  float64
}{
	{regexp.MustCompile(`failed (?:creating|to create) (?:a )?mirror pod`), causes.StaticPod, telltale + hint},
	{regexp.MustCompile(`\b(?:static|mirror) pods?\b`), causes.StaticPod, sign},
	{regexp.MustCompile(`\breboot\w*|\bre-?admi(?:ssion|t)\w*|starting kubelet|power(?:ed)?[ -](?:cycle|loss|outage|off)|\brestart\w* (?:of )?(?:(?:the|a|my|our|all) )?` + machine + `\b|\b` + machine + ` (?:(?:is|was|were|are|has|have|been|gets?|got|service) )*restart\w*`), causes.Readmission, telltale},
	{regexp.MustCompile(`\bpreemptible\b|\bhibernat\w+`), causes.Readmission, sign},
	{regexp.MustCompile(`\b(?:two|multiple|second|secondary|another|both) (?:kube-)?schedulers?\b`), causes.OtherScheduler, telltale},
	{regexp.MustCompile(`\b(?:volcano|yunikorn|kube-batch|kai-scheduler|koord-scheduler|custom scheduler)\b`), causes.OtherScheduler, sign},
	{regexp.MustCompile(`\b(?:volcano|yunikorn|kube-batch|kai-scheduler|koord-scheduler|custom scheduler)\b`), causes.Miscount, sign},
	{regexp.MustCompile(`triggeredscaleup|\bautoscal\w+|\bscal\w+[ -]up\b|\bnew(?:ly \w+)? nodes?\b`), causes.StaticPod, sign},
	{regexp.MustCompile(`triggeredscaleup|\bautoscal\w+|\bscal\w+[ -]up\b|\bnew(?:ly \w+)? nodes?\b`), causes.DaemonSetPod, sign - hint},
	{regexp.MustCompile(`\bshort[ -]lived\b|\b(?:completed|finished) pods?\b|\bpods? (?:\w+ ){0,3}(?:completed|finished)\b`), causes.KubeletBug, sign},
	{regexp.MustCompile(`\b(?:runtimeclass\w*|kata|gvisor)\b`), causes.Overhead, hint},
	{regexp.MustCompile(`\bin-?place\w* (?:pod )?resiz\w+`), causes.Resize, sign},
}

var (
	// setsNodeName is not the field's own line, which every bound pod has, nor the downward API's path.
	setsNodeName   = regexp.MustCompile(`(?m)(?:^|[^:] |[` + "`" + `'])(?:spec\.)?nodename(?:[^:"\w]|$)`)
	nodeNameField  = regexp.MustCompile(`\bnodename"?:`)
	storedField    = regexp.MustCompile(`\b(?:resourceversion|status|phase|starttime)"?:`)
	versionMention = regexp.MustCompile(`(?m)^.*?\bv?(1\.2[23]\.\d+)\b`)
)

func cluesIn(text string) (clues []clue) {
	lowered := lower(text)
	quote := func(at []int) string {
		return `the text says "` + strings.Join(strings.Fields(text[at[0]:at[1]]), " ") + `"`
	}
	for _, w := range wordings {
		if at := w.pattern.FindStringIndex(lowered); at != nil {
			clues = append(clues, clue{cause: w.cause, weight: w.weight, why: quote(at)})
		}
	}
	if setsNodeName.MatchString(lowered) || nodeNameField.MatchString(lowered) && !storedField.MatchString(lowered) {
		clues = append(clues, clue{cause: causes.NodeName, weight: telltale, why: "the text speaks of setting nodeName"})
	}
	for _, match := range versionMention.FindAllStringSubmatch(lowered, -1) {
		if hasFinishedPodBug(match[1]) && !strings.Contains(match[0], "client") {
			return append(clues, clue{
				cause:  causes.KubeletBug,
				weight: telltale,
				why:    "the text names version " + match[1] + ", and " + countsFinishedPods,
			})
		}
	}
	return clues
}
