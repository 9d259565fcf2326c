package shortcut

// PodTopologySpread reads every pod in the cluster for each pod that has
// constraints, and its built-in ones apply to every pod of a ReplicaSet or a
// StatefulSet. This file reads the constraints as it does. The arithmetic of its
// filter is in spread.go, and that of its scores in crowding.go.

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/utils/ptr"
)

type constraint struct {
	*topology
	key                 string
	selector            labels.Selector
	maxSkew, minDomains int32
	// honours is the suitability that a node must have for its pods to be counted.
	honours suitability
}

// spreading is how a profile spreads the pods that have no constraints of their own.
type spreading struct {
	defaults   []v1.TopologySpreadConstraint
	isBuiltIn  bool
	siblingsOf func(*v1.Pod) labels.Selector
}

func newSpreading(args *schedconfig.PodTopologySpreadArgs, factory informers.SharedInformerFactory) spreading {
	s := spreading{siblingsOf: siblingSelector(factory)}
	if args != nil {
		s.defaults = args.DefaultConstraints
		s.isBuiltIn = args.DefaultingType == schedconfig.SystemDefaulting
	}
	if s.isBuiltIn {
		s.defaults = []v1.TopologySpreadConstraint{
			{TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.ScheduleAnyway, MaxSkew: 3},
			{TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.ScheduleAnyway, MaxSkew: 5},
		}
	}
	return s
}

func siblingSelector(factory informers.SharedInformerFactory) func(*v1.Pod) labels.Selector {
	core := factory.Core().V1()
	apps := factory.Apps().V1()
	services := core.Services().Lister()
	controllers := core.ReplicationControllers().Lister()
	replicaSets := apps.ReplicaSets().Lister()
	statefulSets := apps.StatefulSets().Lister()
	// A ReplicaSet's selector never changes, and its pods come in runs.
	var last *appsv1.ReplicaSet
	var selector labels.Selector
	return func(pod *v1.Pod) labels.Selector {
		var set *appsv1.ReplicaSet
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
			set, _ = replicaSets.ReplicaSets(pod.Namespace).Get(owner.Name) // nil if the watch has not shown it
		}
		if set == nil || last == nil || set.UID != last.UID {
			last = set
			selector = helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
		}
		return selector
	}
}

// constraints returns the pod's spread constraints with this action, or the profile's defaults if the pod has
// none of its own.
func (y *cycle) constraints(action v1.UnsatisfiableConstraintAction) (constraints []constraint, err error) {
	given := y.pod.Spec.TopologySpreadConstraints
	own := true
	if len(given) == 0 {
		given = y.spreading.defaults
		own = false
	}
	var selector labels.Selector
	for i := range given {
		g := &given[i]
		switch {
		case g.WhenUnsatisfiable != action:
			continue
		case own:
			selector, err = selectorOf(g, y.pod)
			if err != nil {
				return nil, err
			}
		case selector == nil:
			selector = y.spreading.siblingsOf(y.pod)
			if selector.Empty() {
				return nil, nil
			}
		}
		c := constraint{
			topology:   y.census.topologyOf(g.TopologyKey),
			key:        g.TopologyKey,
			selector:   selector,
			maxSkew:    g.MaxSkew,
			minDomains: ptr.Deref(g.MinDomains, 1),
		}
		if ptr.Deref(g.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor {
			c.honours |= matchesAffinity
		}
		if ptr.Deref(g.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
			c.honours |= isTolerated
		}
		constraints = append(constraints, c)
	}
	return constraints, nil
}

func selectorOf(c *v1.TopologySpreadConstraint, pod *v1.Pod) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
	if err != nil {
		return nil, err
	}
	for _, key := range c.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			same, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(same...)
		}
	}
	return selector, nil
}
