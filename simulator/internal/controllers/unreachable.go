package controllers

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	nodetopology "k8s.io/component-helpers/node/topology"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// kube-controller-manager's defaults for nodes that stop answering.
const (
	// A node has 50 s from its last heartbeat, which is up to 10 s old, and is looked at every 5 s.
	soonestNoticed, latestNoticed = 40 * time.Second, 55 * time.Second
	// In each zone, the nodes get the taint that evicts one after another.
	betweenTaints, betweenTaintsWhenUnhealthy = 10 * time.Second, 100 * time.Second
	unhealthyShare, largeZone                 = 0.55, 50
)

// Nodes is the node lifecycle controller.
type Nodes struct {
	*loop
	dice engine.Dice
	// waiting holds, by zone, the unreachable nodes that have yet to get the taint that evicts.
	waiting map[string][]*v1.Node
}

// Miss is told that a node's kubelet has stopped answering, and marks the node unreachable after upstream's grace period.
func (c *Nodes) Miss(node *v1.Node) {
	c.Engine.After(c.dice.Between(soonestNoticed, latestNoticed), func() {
		c.API.UpdateNode(node, func(node *v1.Node) {
			node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown, LastTransitionTime: c.API.Now()}}
		})
		c.setTaint(node, v1.TaintNodeUnreachable, true)
		for _, pod := range c.API.PodsOn(node.Name) {
			c.client.Write(func() {
				c.API.UpdatePodStatus(pod, func(status *v1.PodStatus) {
					status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady })
				})
			})
		}
		zone := nodetopology.GetZoneKey(node)
		c.waiting[zone] = append(c.waiting[zone], node)
		if len(c.waiting[zone]) == 1 {
			c.Engine.After(latestNoticed-soonestNoticed, func() { c.taintNext(zone) })
		}
	})
}

func (c *Nodes) taintNext(zone string) {
	var size, down, readyAnywhere int
	for _, node := range c.API.Nodes.List() {
		if has(node, v1.NodeReady) {
			readyAnywhere++
		}
		if nodetopology.GetZoneKey(node) == zone {
			size++
			if !has(node, v1.NodeReady) {
				down++
			}
		}
	}
	pause := betweenTaints
	unhealthy := down > 2 && down < size && float64(down) >= unhealthyShare*float64(size)
	if readyAnywhere == 0 || unhealthy && size <= largeZone {
		c.Note("so many nodes are unreachable that Kubernetes suspects the network, and evicts none of their pods")
		c.Engine.After(betweenTaintsWhenUnhealthy, func() { c.taintNext(zone) }).Idle = true
		return
	} else if unhealthy {
		pause = betweenTaintsWhenUnhealthy
	}
	c.API.UpdateNode(c.waiting[zone][0], func(node *v1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
	})
	c.waiting[zone] = c.waiting[zone][1:]
	if len(c.waiting[zone]) > 0 {
		c.Engine.After(pause, func() { c.taintNext(zone) })
	}
}

// keepPodsOff adds the NoSchedule taint to a node that a trace gives only the NoExecute one. A real node always has both.
func (c *Nodes) keepPodsOff(node *v1.Node) {
	hasTaint := func(effect v1.TaintEffect) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable && t.Effect == effect })
	}
	if hasTaint(v1.TaintEffectNoExecute) && !hasTaint(v1.TaintEffectNoSchedule) {
		c.setTaint(node, v1.TaintNodeUnreachable, true)
	}
}
