package shortcut

// PodTopologySpread's built-in constraints apply to every pod of a ReplicaSet or
// a StatefulSet, and upstream reads every pod in the cluster to score each. This
// is the same arithmetic on the census.

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
)

const hostSkew, zoneSkew = 3, 5

func siblingSelector(factory informers.SharedInformerFactory) func(*v1.Pod) labels.Selector {
	core, apps := factory.Core().V1(), factory.Apps().V1()
	services, controllers, replicaSets, statefulSets := core.Services().Lister(), core.ReplicationControllers().Lister(), apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()
	// A ReplicaSet's selector never changes, and its pods come in runs.
	var last *appsv1.ReplicaSet
	var selector labels.Selector
	return func(pod *v1.Pod) labels.Selector {
		var set *appsv1.ReplicaSet
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
			set, _ = replicaSets.ReplicaSets(pod.Namespace).Get(owner.Name) // nil if the watch has not shown it
		}
		if set == nil || last == nil || set.UID != last.UID {
			last, selector = set, helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
		}
		return selector
	}
}

func (y *cycle) addSpreading(weight int64) {
	selector := y.siblingsOf(y.pod)
	if selector.Empty() {
		return
	}
	inZone, feasibleZone, zones := make([]int, len(y.census.zones)), make([]bool, len(y.census.zones)), 0
	for _, n := range y.feasible {
		if n.siblings = 0; !feasibleZone[n.zone] {
			feasibleZone[n.zone], zones = true, zones+1
		}
	}
	required := nodeaffinity.GetRequiredNodeAffinity(y.pod)
	anywhere := len(y.pod.Spec.NodeSelector) == 0 && y.pod.Spec.Affinity == nil
	for _, siblings := range y.census.matching(y.pod.Namespace, selector) {
		for n, count := range siblings.on {
			n.siblings += count
			if anywhere || matches(required, n) {
				inZone[n.zone] += count
			}
		}
	}

	hostWeight, zoneWeight := math.Log(float64(len(y.feasible)+2)), math.Log(float64(zones+2))
	lowest, highest := int64(math.MaxInt64), int64(0)
	for _, n := range y.feasible {
		var crowding float64
		if n.hasHostname {
			crowding += float64(n.siblings)*hostWeight + (hostSkew - 1)
		}
		if n.hasZone {
			crowding += float64(inZone[n.zone])*zoneWeight + (zoneSkew - 1)
		}
		n.crowding = int64(math.Round(crowding))
		lowest, highest = min(lowest, n.crowding), max(highest, n.crowding)
	}
	for i := 0; i < len(y.feasible) && highest > lowest; i++ {
		y.totals[i] += weight * (fwk.MaxScore * (highest + lowest - y.feasible[i].crowding) / highest)
	}
}

func matches(required nodeaffinity.RequiredNodeAffinity, n *node) bool {
	matches, _ := required.Match(n.info.Node()) // as upstream, a bad term matches nothing
	return matches
}
