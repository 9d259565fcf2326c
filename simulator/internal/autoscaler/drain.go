package autoscaler

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// startDrain taints a node that is to be removed. Each autoscaler has its own taint.
func (a *Autoscaler) startDrain(node *v1.Node, taint string) {
	a.members[node.Name].draining = true
	a.API.UpdateNode(node, func(node *v1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: taint, Effect: v1.TaintEffectNoSchedule})
	})
}

// drain evicts what the budgets allow, and removes each node that is left empty.
func (a *Autoscaler) drain() {
	for _, info := range slices.Clone(a.sketch.Nodes()) {
		m := a.members[info.Node().Name]
		if m == nil || !m.draining || isBusyOtherwise(info.Node()) {
			continue
		}
		a.scanSoon()
		if m.replacement != nil && m.replacement.upcoming {
			continue
		}
		own, perNode := podsOf(info)
		a.evict(own)
		if len(own) == 0 {
			a.remove(info.Node(), perNode)
		}
	}
}

// IsPerNode is true of a pod that comes and goes with its node.
func IsPerNode(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return kubetypes.IsMirrorPod(pod) || owner != nil && owner.Kind == "DaemonSet"
}

func podsOf(info fwk.NodeInfo) (own, perNode []*v1.Pod) {
	for _, p := range info.GetPods() {
		if IsPerNode(p.GetPod()) {
			perNode = append(perNode, p.GetPod())
		} else {
			own = append(own, p.GetPod())
		}
	}
	return own, perNode
}

func (a *Autoscaler) evict(pods []*v1.Pod) {
	for _, pod := range pods {
		pod = a.API.Pods.Current(pod)
		if pod != nil && len(a.API.BudgetsAgainst(pod)) == 0 {
			a.API.DeletePod(pod, nil)
		}
	}
}

func (a *Autoscaler) remove(node *v1.Node, perNode []*v1.Pod) {
	a.Removed++
	a.API.Nodes.Remove(engine.KeyOf(node))
	for _, pod := range perNode {
		a.API.DeletePod(pod, new(int64))
	}
}

// isBusyOtherwise is true of a node that is being upgraded, or that does not answer.
func isBusyOtherwise(node *v1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
}
