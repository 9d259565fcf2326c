package autoscaler

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/pdb"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/utilization"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"
	cataints "sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/preadmit/preadmit/internal/marks"
)

// drainOptions are the defaults of Cluster Autoscaler's flags.
var drainOptions = options.NodeDeleteOptions{
	SkipNodesWithSystemPods:           true,
	SkipNodesWithLocalStorage:         true,
	SkipNodesWithCustomControllerPods: true,
	BspDisruptionTimeout:              time.Hour,
}

// scaleDown removes nodes that have long been under half full, and whose pods
// fit elsewhere. It drains one node that has pods at a time.
func (a *Autoscaler) scaleDown() {
	now := a.Engine.Elapsed()
	leaving := map[*pool]int{}
	receiving := sets.New[string]()
	busy := false
	for _, m := range a.members {
		if m.draining {
			leaving[m.pool]++
			busy = true
		}
	}
	budgets := pdb.NewBasicRemainingPdbTracker()
	a.Engine.Fail(budgets.SetPdbs(a.API.Budgets.List()))
	for _, info := range slices.Clone(a.sketch.Nodes()) {
		node := info.Node()
		m := a.members[info.Node().Name]
		if m == nil || m.pool.Karpenter != nil || m.upcoming || m.draining || isBusyOtherwise(node) {
			continue
		}
		own, perNode := podsOf(info)
		if m.pool.size-leaving[m.pool] <= m.pool.Min || receiving.Has(node.Name) || !a.isUnneeded(node, slices.Concat(own, perNode), budgets, receiving) {
			m.unneededSince = nil
			continue
		}
		leaving[m.pool]++
		a.scanSoon()
		if m.unneededSince == nil {
			m.unneededSince = &now
		}
		if now-max(*m.unneededSince, a.lastScaleUp) >= time.Duration(m.pool.ScaleDownAfter) && (len(own) == 0 || !busy) {
			busy = busy || len(own) > 0
			a.startDrain(node, cataints.ToBeDeletedTaint)
		}
	}
}

// isUnneeded reports whether a node can go. If it can, its pods are left moved in the sketch.
func (a *Autoscaler) isUnneeded(node *v1.Node, pods []*v1.Pod, budgets pdb.RemainingPdbTracker, receiving sets.Set[string]) bool {
	info := nodeInfoOf(node, slices.DeleteFunc(pods, isExpendable))
	var gpus *cloudprovider.GpuConfig
	if !node.Status.Allocatable.Name(gpu.ResourceNvidiaGPU, "").IsZero() {
		gpus = &cloudprovider.GpuConfig{ExtendedResourceName: gpu.ResourceNvidiaGPU}
	}
	used, err := utilization.Calculate(a.ctx, info, false, false, false, gpus, a.Engine.Now())
	if err != nil || used.Utilization > config.DefaultScaleDownUtilizationThreshold || node.Annotations[marks.ScaleDownDisabled] == "true" {
		return false
	}
	toMove, err := simulator.GetPodsToMove(a.ctx, info, drainOptions, nil, nil, budgets, a.Engine.Now())
	return err == nil && len(toMove.OnCompletionPods) == 0 && a.move(slices.DeleteFunc(toMove.Pods, IsPerNode), node.Name, receiving)
}

// move finds each pod another node in the sketch, or changes nothing.
func (a *Autoscaler) move(pods []*v1.Pod, from string, receiving sets.Set[string]) bool {
	undo := a.sketch.Mark()
	var targets []string
	for _, pod := range pods {
		a.sketch.Lift(pod)
		to := a.sketch.FirstFit(unbound(pod), func(name string) bool {
			m := a.members[name]
			return name != from && (m == nil || m.unneededSince == nil)
		}, nil)
		if to == "" {
			undo()
			return false
		}
		a.sketch.Put(pod, to)
		targets = append(targets, to)
	}
	receiving.Insert(targets...)
	return true
}

func unbound(pod *v1.Pod) *v1.Pod {
	pod = new(*pod)
	pod.Spec.NodeName = ""
	return pod
}
