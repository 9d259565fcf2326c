package journal

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/result"
)

// summariseUpgrades adds the node upgrades to a run whose workloads have been summarised.
func summariseUpgrades(run *result.Run, cluster *replay.Cluster) {
	if len(cluster.Upgrades) == 0 {
		return
	}
	run.Upgrade = &result.Upgrade{}
	for _, upgrade := range cluster.Upgrades {
		run.Upgrade.Nodes += upgrade.Nodes
		run.Upgrade.Replaced += upgrade.Replaced
		run.Upgrade.Seconds += seconds(upgrade.Took)
		run.RolloutSeconds = max(run.RolloutSeconds, seconds(upgrade.Took))
		if upgrade.Replaced != upgrade.Nodes {
			run.Finished = false
		}
	}
}

// findBlockers says what a run is still waiting for. A run that waits for an eviction has not finished.
func findBlockers(run *result.Run, cluster *replay.Cluster) {
	blockers := sets.New[result.Blocker]()
	add := func(kind string, key types.NamespacedName) {
		blockers.Insert(result.Blocker{Kind: kind, Namespace: key.Namespace, Name: key.Name})
	}
	for _, budget := range cluster.RefusingBudgets() {
		add("PodDisruptionBudget", budget)
	}
	for _, upgrade := range cluster.Upgrades {
		for node := range upgrade.Awaited {
			pods := cluster.PodsToDrain(node)
			if len(pods) == 0 {
				add("Node", types.NamespacedName{Name: node})
			}
			for _, pod := range pods {
				if pod.DeletionTimestamp != nil {
					add("Pod", engine.KeyOf(pod))
				}
			}
		}
	}
	if len(blockers) > 0 {
		run.Finished = false
	}
	if !run.Finished {
		for quota := range cluster.API.RefusingQuotas() {
			add("ResourceQuota", quota)
		}
		for _, pod := range stuckPods(run.Workloads, cluster) {
			add("Pod", engine.KeyOf(pod))
		}
	}

	// Pods come last, because a pod is most often stuck on one of the other kinds.
	kinds := []string{"PodDisruptionBudget", "ResourceQuota", "Node", "Pod"}
	run.BlockedBy = slices.AppendSeq([]result.Blocker{}, maps.Keys(blockers))
	slices.SortFunc(run.BlockedBy, func(a, b result.Blocker) int {
		byKind := cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind))
		return cmp.Or(byKind, cmp.Compare(a.String(), b.String()))
	})
}

// stuckPods returns one stuck pod for each workload that has not finished.
func stuckPods(workloads []result.Workload, cluster *replay.Cluster) []*v1.Pod {
	unfinished := sets.New[string]()
	for _, w := range workloads {
		if !w.Finished {
			unfinished.Insert(w.Name)
		}
	}
	var stuck []*v1.Pod
	for _, pod := range cluster.API.Pods.List() {
		name := workloadOf(pod)
		if unfinished.Has(name) && isStuck(pod, cluster) {
			stuck = append(stuck, pod)
			unfinished.Delete(name)
		}
	}
	return stuck
}

// isStuck is true for a Pending pod, and for a pod on a lost node that its controller cannot replace yet.
func isStuck(pod *v1.Pod, cluster *replay.Cluster) bool {
	terminating := pod.DeletionTimestamp != nil
	if pod.Status.Phase == v1.PodPending && !terminating {
		return true
	}
	if !cluster.IsLost(pod) || podutil.IsPodTerminal(pod) {
		return false
	}
	// A StatefulSet reuses the name, so it waits even for a terminating pod.
	return !terminating || pod.Labels[appsv1.StatefulSetRevisionLabel] != ""
}
