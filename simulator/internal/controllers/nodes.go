package controllers

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/trace"
)

// orphanQuarantine is how long upstream's pod collector waits for a node to come back.
const orphanQuarantine = 40 * time.Second

// StartNodes removes the not-ready taint from each node that boots in the
// simulator, taints those under pressure or shutting down, and deletes the pods
// of deleted nodes. A recorded node's taints are in its trace.
func StartNodes(config Config) *Nodes {
	l := &Nodes{newLoop(config, "node-controller"), config.Engine.Dice("node-controller"), map[string][]*v1.Node{}}
	l.API.Nodes.Watch(l.pipe("nodes"), func(change engine.Change[*v1.Node]) {
		if change.New == nil {
			l.Engine.After(orphanQuarantine, func() { l.collectOrphans(change.Old) })
			return
		}
		old := cmp.Or(change.Old, &v1.Node{})
		node := change.New
		for _, c := range []struct {
			taint   string
			was, is bool
		}{
			{v1.TaintNodeMemoryPressure, has(old, v1.NodeMemoryPressure), has(node, v1.NodeMemoryPressure)},
			{v1.TaintNodeDiskPressure, has(old, v1.NodeDiskPressure), has(node, v1.NodeDiskPressure)},
			{v1.TaintNodePIDPressure, has(old, v1.NodePIDPressure), has(node, v1.NodePIDPressure)},
			{v1.TaintNodeNotReady, isShuttingDown(old), isShuttingDown(node)},
		} {
			if c.was != c.is {
				l.setTaint(node, c.taint, c.is)
			}
		}
		if change.Old != nil && BootsItself(node) && has(node, v1.NodeReady) && !has(old, v1.NodeReady) {
			l.setTaint(node, v1.TaintNodeNotReady, false)
		}
		l.keepPodsOff(node)
	})
	return l
}

func (l *loop) setTaint(node *v1.Node, key string, set bool) {
	l.client.Write(func() {
		l.API.UpdateNode(node, func(node *v1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == key && (!set || t.Effect == v1.TaintEffectNoSchedule) })
			if set {
				node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
			}
		})
	})
}

// BootsItself reports whether a node's kubelet, and not its trace, says when it is Ready.
func BootsItself(node *v1.Node) bool {
	return node.Annotations[trace.AnnotationReadyAfter] != "" || node.Annotations[trace.AnnotationReadyWhen] != ""
}

func has(node *v1.Node, kind v1.NodeConditionType) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, kind)
	return condition != nil && condition.Status == v1.ConditionTrue
}

func isShuttingDown(node *v1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return ready != nil && strings.Contains(ready.Message, kubelet.ShuttingDown)
}

func (l *loop) collectOrphans(node *v1.Node) {
	if l.API.Nodes.Get(engine.KeyOf(node)) != nil {
		return
	}
	for _, pod := range l.API.PodsOn(node.Name) {
		l.client.Write(func() { l.API.DeletePod(pod, new(int64)) })
	}
}
