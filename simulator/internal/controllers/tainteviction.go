package controllers

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/controller"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// taintEviction deletes the pods of a node with NoExecute taints, once their tolerations have run out. No budget stops it.
type taintEviction struct {
	*loop
	due map[types.UID]*engine.Event
}

func startTaintEviction(config Config) {
	c := taintEviction{newLoop(config, "taint-eviction-controller"), map[types.UID]*engine.Event{}}
	c.API.Nodes.Observe(func(change engine.Change[*v1.Node]) {
		if len(evictingTaints(change.Old))+len(evictingTaints(change.New)) > 0 {
			for _, pod := range c.API.PodsOn(change.Latest().Name) {
				c.consider(pod)
			}
		}
	})
	c.API.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		if pod := change.New; pod != nil && pod.Spec.NodeName != "" && (change.Old == nil || change.Old.Spec.NodeName == "") {
			c.consider(pod)
		}
	})
}

func evictingTaints(node *v1.Node) (taints []v1.Taint) {
	if node == nil {
		return nil
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect == v1.TaintEffectNoExecute {
			taints = append(taints, taint)
		}
	}
	return taints
}

func (c taintEviction) consider(pod *v1.Pod) {
	tolerated, tolerations := v1helper.GetMatchingTolerations(c.Logger, evictingTaints(c.API.Nodes.Get(types.NamespacedName{Name: pod.Spec.NodeName})), pod.Spec.Tolerations)
	const forever = trace.MaxDuration
	stay := forever
	for _, toleration := range tolerations {
		if seconds := toleration.TolerationSeconds; seconds != nil && *seconds < int64(stay.Seconds()) {
			stay = time.Duration(max(*seconds, 0)) * time.Second
		}
	}
	if !tolerated {
		stay = 0
	}
	if due := c.due[pod.UID]; due != nil && stay > 0 && stay < forever {
		return
	} else if due != nil {
		due.Stop()
		delete(c.due, pod.UID)
	}
	if stay < forever && !kubetypes.IsMirrorPod(pod) {
		c.due[pod.UID] = c.Engine.After(stay, func() { c.client.Write(func() { c.evict(pod) }) })
	}
}

func (c taintEviction) evict(pod *v1.Pod) {
	delete(c.due, pod.UID)
	pod = c.API.Pods.Current(pod)
	if pod != nil && controller.IsPodActive(pod) {
		c.Displaced(pod)
		c.API.DeletePod(pod, nil)
	}
}
