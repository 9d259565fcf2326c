package kubelet

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// boot brings a node up. longUp is true for a node that was already running when the trace began.
func (k *kubelet) boot(longUp bool) {
	k.followConditions(&v1.Node{}, k.node)
	k.startManagers()
	k.startStaticPods(longUp)
	if longUp {
		k.started = true
		k.startedAt = -time.Hour
	} else {
		k.backlog = k.api.PodsOn(k.node.Name)
		k.after(cmp.Or(k.behaviour.KubeletStart, k.Timing.KubeletStart), k.start)
	}
	if k.behaviour.ReadyAfter != nil && k.behaviour.ReadyWhen == nil {
		k.after(k.behaviour.ReadyAfter, k.reportReady)
	}
}

// checkNetwork makes the node Ready if it was waiting for this pod, such as a network plugin's, to run.
func (k *kubelet) checkNetwork(running *v1.Pod) {
	if when := k.behaviour.ReadyWhen; when != nil && when.Matches(labels.Set(running.Labels)) {
		k.after(cmp.Or(k.behaviour.ReadyAfter, k.Timing.StatusReport), k.reportReady)
	}
}

func (k *kubelet) reportReady() {
	k.api.UpdateNode(k.node, func(node *v1.Node) { k.setCondition(node, v1.NodeReady, true, "") })
}

func (k *kubelet) setCondition(node *v1.Node, kind v1.NodeConditionType, holds bool, message string) {
	condition := v1.NodeCondition{Type: kind, Status: v1.ConditionFalse, Message: message, LastTransitionTime: k.api.Now()}
	if holds {
		condition.Status = v1.ConditionTrue
	}
	node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == kind }), condition)
}
