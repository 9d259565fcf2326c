package plan

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/kubernetes/pkg/controller/daemon"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator/trace"
)

// misfit says why a workload's pods cannot run even on an empty node of a pool, or is empty if they can.
func (p *planner) misfit(pool pool, workload trace.Object) (why string) {
	zones := pool.Zones
	if len(zones) == 0 {
		zones = []string{""}
	}
	for _, zone := range zones {
		why = p.misfitOn(pool.NewNode("new", zone), workload)
		if why == "" {
			return ""
		}
	}
	return fmt.Sprintf("%s %s", whatif.Name(workload), why)
}

func (p *planner) misfitOn(node *v1.Node, workload trace.Object) string {
	pod := trace.SamplePod(workload)
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		if node.Labels[key] != pod.Spec.NodeSelector[key] {
			return fmt.Sprintf("selects the label %s=%s, which the pool lacks", key, pod.Spec.NodeSelector[key])
		}
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches { // checked when it was read
		var terms []string
		for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			var all []string
			for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				all = append(all, strings.TrimSpace(fmt.Sprint(e.Key, " ", e.Operator, " ", strings.Join(e.Values, ","))))
			}
			terms = append(terms, strings.Join(all, " and "))
		}
		return "needs a node with " + strings.Join(terms, ", or ") + ", which the pool is not"
	}
	keepsOff := func(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, keepsOff, false); found {
		return "does not tolerate the pool's taint " + taint.ToString()
	}
	requests := requestsOf(workload)
	left := p.leftOn(node)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if _, listed := node.Status.Allocatable[name]; !listed && !requests.Name(name, "").IsZero() {
			return fmt.Sprintf("asks for %s, which the pool's allocatable lacks", name)
		} else if requests.Name(name, "").Cmp(left[name]) > 0 {
			return fmt.Sprintf("asks for %s of %s, and a node has %s beside its DaemonSets' pods", requests.Name(name, ""), name, left.Name(name, ""))
		}
	}
	return ""
}

func (p *planner) leftOn(node *v1.Node) v1.ResourceList {
	left := node.Status.Allocatable
	for _, ds := range p.daemonSets {
		if runs, _ := daemon.NodeShouldRunDaemonPod(logr.Discard(), node, ds); runs {
			left = quota.SubtractWithNonNegativeResult(left, requestsOf(ds))
		}
	}
	return left
}

// firstGuess is a size near the answer, for a pool that has no nodes to start from.
func (p *planner) firstGuess(pool pool) int {
	left := p.leftOn(pool.NewNode("new", ""))
	nodes := map[v1.ResourceName]float64{}
	for _, workload := range p.workloads {
		if trace.ReplicasOf(workload) > 0 && p.misfit(pool, workload) != "" {
			return pool.most()
		}
		requests := requestsOf(workload)
		requests[v1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		for name, amount := range requests {
			if has := left.Name(name, "").AsApproximateFloat64(); has > 0 {
				nodes[name] += float64(float64(trace.ReplicasOf(workload)) * amount.AsApproximateFloat64() / has)
			}
		}
	}
	return int(math.Ceil(min(slices.Max(slices.AppendSeq([]float64{0}, maps.Values(nodes))), float64(pool.most()))))
}
