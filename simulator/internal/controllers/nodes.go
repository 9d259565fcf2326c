package controllers

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// orphanQuarantine is how long upstream's pod collector waits for a node to come back.
const orphanQuarantine = 40 * time.Second

// StartNodes removes the not-ready taint from each node that boots in the
// simulator, and deletes the pods of deleted nodes. A recorded node's taints
// are in its trace.
func StartNodes(config Config) {
	l := newLoop(config, "node-controller")
	l.API.Nodes.Watch(l.pipe("nodes"), func(change engine.Change[*v1.Node]) {
		if change.New == nil {
			l.Engine.After(orphanQuarantine, func() { l.collectOrphans(change.Old) })
		} else if change.Old != nil && BootsItself(change.New) && isReady(change.New) && !isReady(change.Old) {
			l.client.Write(func() {
				l.API.UpdateNode(change.New, func(node *v1.Node) {
					node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeNotReady })
				})
			})
		}
	})
}

// BootsItself reports whether a node's kubelet, and not its trace, says when it is Ready.
func BootsItself(node *v1.Node) bool {
	return node.Annotations[trace.AnnotationReadyAfter] != "" || node.Annotations[trace.AnnotationReadyWhen] != ""
}

func isReady(node *v1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return ready != nil && ready.Status == v1.ConditionTrue
}

func (l *loop) collectOrphans(node *v1.Node) {
	if l.API.Nodes.Get(engine.KeyOf(node)) != nil {
		return
	}
	for _, pod := range l.API.Pods.List() {
		if pod.Spec.NodeName == node.Name {
			l.client.Write(func() { l.API.DeletePod(pod, new(int64)) })
		}
	}
}
