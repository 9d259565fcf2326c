package shortcut

// A node changes many times between two visits by pods of one shape, so the memo rarely helps with the filter
// and the scores that concern room. This file repeats the arithmetic of NodeResourcesFit and BalancedAllocation,
// for CPU and memory under the default settings.

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// amounts is millicores and bytes.
type amounts [2]int64

func amountsOf(r *framework.Resource) amounts { return amounts{r.MilliCPU, r.Memory} }

type load struct {
	// nonZero makes up a request for each container that lacks one.
	allocatable, requested, nonZero amounts
	hasSlot                         bool
}

func loadOf(n *framework.NodeInfo) load {
	return load{amountsOf(n.Allocatable), amountsOf(n.Requested), amountsOf(n.NonZeroRequested), len(n.Pods) < n.Allocatable.AllowedPodNumber}
}

// sizeOf returns nil for a pod that lacks a request for CPU or memory, or that asks for anything else.
func sizeOf(pod *v1.Pod) *amounts {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	if len(requests) != len(amounts{}) || lacksARequest(pod) || pod.Spec.Resources != nil || len(schedutil.GetHostPorts(pod)) > 0 {
		return nil
	}
	return &amounts{requests.Cpu().MilliValue(), requests.Memory().Value()}
}

func (l *load) fits(size *amounts) bool {
	return l.hasSlot && size[0] <= l.allocatable[0]-l.requested[0] && size[1] <= l.allocatable[1]-l.requested[1]
}

// roomScore scores a node for a pod of some size. The pod must fit.
type roomScore func(*load, *amounts) int64

// roomScoreFor returns nil unless these are a resource plugin's default arguments.
func roomScoreFor(args runtime.Object) roomScore {
	defaults := []schedconfig.ResourceSpec{{Name: string(v1.ResourceCPU), Weight: 1}, {Name: string(v1.ResourceMemory), Weight: 1}}
	switch args := args.(type) {
	case *schedconfig.NodeResourcesFitArgs:
		if s := args.ScoringStrategy; s.Type == schedconfig.LeastAllocated && slices.Equal(s.Resources, defaults) {
			return (*load).leastAllocated
		}
	case *schedconfig.NodeResourcesBalancedAllocationArgs:
		if slices.Equal(args.Resources, defaults) {
			return (*load).balanceGained
		}
	}
	return nil
}

func (l *load) leastAllocated(size *amounts) (sum int64) {
	for i, capacity := range l.allocatable {
		sum += max(capacity-l.nonZero[i]-size[i], 0) * fwk.MaxScore / capacity
	}
	return sum / int64(len(size))
}

func (l *load) balanceGained(size *amounts) int64 {
	balance := func(cpu, memory int64) int64 {
		deviation := math.Abs((float64(cpu)/float64(l.allocatable[0]) - float64(memory)/float64(l.allocatable[1])) / 2)
		return int64((1 - deviation) * float64(fwk.MaxScore))
	}
	with := balance(l.requested[0]+size[0], l.requested[1]+size[1])
	without := balance(l.requested[0], l.requested[1])
	return fwk.MaxScore/2 + (fwk.MaxScore/2+with-without)/2
}
