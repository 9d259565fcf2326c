package controllers

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller/daemon"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// Upstream's backoff for replacing a Failed DaemonSet pod.
const (
	firstReplacement   = time.Second
	slowestReplacement = 15 * time.Minute
)

type daemonSets struct {
	*loop
	failures map[daemonOnNode]failureBackoff
}

type daemonOnNode struct {
	set  types.UID
	node string
}

type failureBackoff struct{ length, until time.Duration }

func startDaemonSets(config Config) {
	c := daemonSets{newLoop(config, "daemonset-controller"), map[daemonOnNode]failureBackoff{}}
	c.sync = c.syncDaemonSet
	watchOwned(c.loop, &c.API.Pods, "pods", "DaemonSet")
	watchOwners(c.loop, &c.API.DaemonSets, func(ds *appsv1.DaemonSet) { c.collectPods(ds.UID) })
	c.API.Nodes.Watch(c.pipe("nodes"), func(engine.Change[*v1.Node]) {
		for _, ds := range c.API.DaemonSets.List() {
			c.enqueue(engine.KeyOf(ds))
		}
	})
}

// daemonPlan is what one sync will do.
type daemonPlan struct {
	create []string // node names
	remove []*v1.Pod
}

func (c daemonSets) syncDaemonSet(key types.NamespacedName, done func(ok bool)) {
	ds := c.API.DaemonSets.Get(key)
	if ds == nil {
		done(true)
		return
	}
	generation, err := daemonutil.GetTemplateGeneration(ds)
	c.Engine.Fail(err)
	byNode := map[string][]*v1.Pod{}
	for _, pod := range c.API.Pods.OwnedBy(ds.UID) {
		node, err := daemonutil.GetTargetNodeName(pod)
		if err == nil && (pod.DeletionTimestamp == nil || !podutil.IsPodTerminal(pod)) {
			byNode[node] = append(byNode[node], pod)
		}
	}
	var plan daemonPlan
	var wanted []string
	for _, node := range c.API.Nodes.List() {
		shouldRun, mayStay := daemon.NodeShouldRunDaemonPod(c.Logger, node, ds)
		if shouldRun {
			wanted = append(wanted, node.Name)
			if len(byNode[node.Name]) == 0 {
				plan.create = append(plan.create, node.Name)
			}
		}
		for _, pod := range byNode[node.Name] {
			if pod.DeletionTimestamp == nil && (!mayStay || podutil.IsPodTerminal(pod) && c.mayReplace(ds, node.Name)) {
				plan.remove = append(plan.remove, pod)
			}
		}
	}
	plan.remove = append(plan.remove, c.waitingForDeletedNodes(ds)...)
	if ds.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType && len(plan.remove) == 0 {
		c.Engine.Fail(plan.roll(ds, generation, wanted, byNode, c.availability(ds)))
	}

	template := daemonutil.CreatePodTemplate(ds.Spec.Template, generation, "")
	pods := make([]*v1.Pod, min(len(plan.create), mostPerSync))
	for i := range pods {
		pods[i] = newPod(&template, ds, metav1.NewControllerRef(ds, appsv1.SchemeGroupVersion.WithKind("DaemonSet")))
		pods[i].Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pods[i].Spec.Affinity, plan.create[i])
	}
	c.createPods(pods, 1, func(ok bool) { c.deletePods(plan.remove, func() { done(ok) }) })
}

func (c daemonSets) waitingForDeletedNodes(ds *appsv1.DaemonSet) []*v1.Pod {
	return slices.DeleteFunc(c.API.Pods.OwnedBy(ds.UID), func(pod *v1.Pod) bool {
		node, _ := daemonutil.GetTargetNodeName(pod)
		return pod.Spec.NodeName != "" || c.API.Nodes.Get(types.NamespacedName{Name: node}) != nil
	})
}

func (c daemonSets) mayReplace(ds *appsv1.DaemonSet, node string) bool {
	key, now := daemonOnNode{ds.UID, node}, c.Engine.Elapsed()
	backoff := c.failures[key]
	if now < backoff.until {
		c.enqueueAfter(engine.KeyOf(ds), backoff.until-now)
		return false
	}
	length := min(max(2*backoff.length, firstReplacement), slowestReplacement)
	c.failures[key] = failureBackoff{length, now + length}
	return true
}

// availability asks for another sync while a pod waits out minReadySeconds.
func (c daemonSets) availability(ds *appsv1.DaemonSet) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool {
		available := podutil.IsPodAvailable(pod, ds.Spec.MinReadySeconds, c.API.Now())
		if !available && podutil.IsPodReady(pod) {
			c.enqueueAfter(engine.KeyOf(ds), time.Second)
		}
		return available
	}
}

// roll replaces outdated pods. Without surge a pod is deleted first, which
// leaves a gap on its node until the next one is created and bound.
func (p *daemonPlan) roll(ds *appsv1.DaemonSet, generation *int64, nodes []string, byNode map[string][]*v1.Pod, isAvailable func(*v1.Pod) bool) error {
	surge := daemonutil.AllowsSurge(ds)
	budget, err := daemonutil.UnavailableCount(ds, len(nodes))
	if surge {
		budget, err = daemonutil.SurgeCount(ds, len(nodes))
	}
	budget = max(budget, 1)
	var candidates []*v1.Pod
	for _, node := range nodes {
		var old, current *v1.Pod
		for _, pod := range byNode[node] {
			switch {
			case pod.DeletionTimestamp != nil:
			case daemonutil.IsPodUpdated(pod, "", generation):
				current = pod
			default:
				old = pod
			}
		}
		switch {
		case current != nil && isAvailable(current):
			if old != nil {
				p.remove = append(p.remove, old)
			}
		case old == nil || current != nil:
			budget--
		case !podutil.IsPodReady(old):
			p.remove = append(p.remove, old)
			budget--
		default:
			candidates = append(candidates, old)
		}
	}
	for _, old := range candidates[:max(min(budget, len(candidates)), 0)] {
		if surge {
			p.create = append(p.create, old.Spec.NodeName)
		} else {
			p.remove = append(p.remove, old)
		}
	}
	return err
}
