package controllers

import (
	"slices"
	"sort"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// replicaSets is the ReplicaSet controller. It replaces a Failed pod at once, with no backoff, and does not
// delete it. That is how one rejection turns into hundreds of Failed pods.
type replicaSets struct {
	*loop
	headcounts map[types.UID]headcount
}

// headcount is kept up to date, so that a large ReplicaSet need not count its pods whenever one changes.
type headcount struct{ active, ready int32 }

func startReplicaSets(config Config) {
	c := replicaSets{newLoop(config, "replicaset-controller"), map[types.UID]headcount{}}
	c.API.Pods.Observe(func(change engine.Change[*v1.Pod]) {
		c.count(change.Old, -1)
		c.count(change.New, +1)
	})
	c.sync = c.syncReplicaSet
	watchOwned(c.loop, &c.API.Pods, "pods", "ReplicaSet")
	watchOwners(c.loop, &c.API.ReplicaSets, func(rs *appsv1.ReplicaSet) { c.collectPods(rs.UID) })
}

func (c replicaSets) count(pod *v1.Pod, sign int32) {
	if pod == nil || !controller.IsPodActive(pod) {
		return
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		count := c.headcounts[owner.UID]
		count.active += sign
		if podutil.IsPodReady(pod) {
			count.ready += sign
		}
		c.headcounts[owner.UID] = count
	}
}

func (c replicaSets) headcountOf(rs *appsv1.ReplicaSet) headcount {
	if !c.API.Plain {
		return c.headcounts[rs.UID]
	}
	active := c.activePods(rs)
	return headcount{int32(len(active)), int32(len(slices.DeleteFunc(active, func(pod *v1.Pod) bool { return !podutil.IsPodReady(pod) })))}
}

func (c replicaSets) syncReplicaSet(key types.NamespacedName, done func(ok bool)) {
	rs := c.API.ReplicaSets.Get(key)
	if rs == nil {
		done(true)
		return
	}
	finish := func(ok bool) { c.updateStatus(rs, func() { done(ok) }) }
	if surplus := int(c.headcountOf(rs).active - *rs.Spec.Replicas); surplus > 0 {
		c.deletePods(c.leastUseful(rs, c.activePods(rs))[:min(surplus, mostPerSync)], func() { finish(true) })
	} else {
		pods := make([]*v1.Pod, min(-surplus, mostPerSync))
		for i := range pods {
			pods[i] = podOf(&rs.Spec.Template, rs, metav1.NewControllerRef(rs, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")))
		}
		c.createPods(pods, 1, finish)
	}
}

func (c replicaSets) activePods(rs *appsv1.ReplicaSet) []*v1.Pod {
	return slices.DeleteFunc(c.API.Pods.OwnedBy(rs.UID), func(pod *v1.Pod) bool { return !controller.IsPodActive(pod) })
}

// leastUseful sorts pods as upstream does for a scale-down. Among other things
// it prefers those that share a node with more pods of the same Deployment.
func (c replicaSets) leastUseful(rs *appsv1.ReplicaSet, pods []*v1.Pod) []*v1.Pod {
	perNode := map[string]int{}
	if owner := metav1.GetControllerOf(rs); owner != nil {
		for _, sibling := range c.API.ReplicaSets.OwnedBy(owner.UID) {
			for _, pod := range c.activePods(sibling) {
				perNode[pod.Spec.NodeName]++
			}
		}
	}
	ranked := controller.ActivePodsWithRanks{Pods: pods, Now: c.API.Now()}
	for _, pod := range pods {
		ranked.Rank = append(ranked.Rank, perNode[pod.Spec.NodeName])
	}
	sort.Stable(ranked)
	return pods
}

func (c replicaSets) updateStatus(rs *appsv1.ReplicaSet, done func()) {
	count := c.headcountOf(rs)
	status := appsv1.ReplicaSetStatus{Replicas: count.active, ReadyReplicas: count.ready, AvailableReplicas: count.ready}
	if rs.Spec.MinReadySeconds > 0 {
		unavailable := func(pod *v1.Pod) bool { return !podutil.IsPodAvailable(pod, rs.Spec.MinReadySeconds, c.API.Now()) }
		status.AvailableReplicas = int32(len(slices.DeleteFunc(c.activePods(rs), unavailable)))
	}
	if status.AvailableReplicas < status.ReadyReplicas {
		c.enqueueAfter(types.NamespacedName{Namespace: rs.Namespace, Name: rs.Name}, time.Second)
	}
	if was := rs.Status; was.Replicas == status.Replicas && was.ReadyReplicas == status.ReadyReplicas && was.AvailableReplicas == status.AvailableReplicas {
		done()
		return
	}
	c.client.Write(func() {
		c.API.UpdateReplicaSet(rs, func(rs *appsv1.ReplicaSet) { rs.Status = status })
		done()
	})
}
