package autoscaler

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/equivalence"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/waste"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

// expendableBelow is the priority under which Cluster Autoscaler neither adds nor keeps a node for a pod.
const expendableBelow = -10

func isExpendable(pod *v1.Pod) bool { return corev1helpers.PodPriority(pod) < expendableBelow }

// scaleUp returns the pods that it has added no node for. It goes round until
// no pool can help, as the real one starts its next scan at once after a scale-up.
func (a *Autoscaler) scaleUp(waiting []*v1.Pod) []*v1.Pod {
	var alike []estimator.PodEquivalenceGroup
	for _, g := range equivalence.BuildPodGroups(slices.DeleteFunc(slices.Clone(waiting), isExpendable)) {
		alike = append(alike, estimator.PodEquivalenceGroup{Pods: g.Pods})
	}
	slices.SortFunc(alike, func(x, y estimator.PodEquivalenceGroup) int { return cmp.Compare(x.Pods[0].UID, y.Pods[0].UID) })
	added := sets.New[string]()
	placed := sets.New[*v1.Pod]()
	for progress := true; progress && len(alike) > 0; {
		options := a.options(alike)
		if len(options) == 0 {
			break
		}
		best := a.expand(options)
		g := best.NodeGroup.(*group)
		for range best.NodeCount {
			zone := slices.MinFunc(g.zones, func(x, y string) int { return g.pool.inZone[x] - g.pool.inZone[y] })
			a.boot(g.pool, zone)
			added.Insert(a.sketchNode(a.freshNode(g.pool, zone)))
		}
		before := len(placed)
		alike = a.placeOn(added, alike, best.Pods, placed)
		a.lastScaleUp = a.Engine.Elapsed()
		progress = len(placed) > before
	}
	return slices.DeleteFunc(waiting, placed.Has)
}

// placeOn puts pods on the nodes, those of the estimate first and in its order, and returns the groups that are left.
func (a *Autoscaler) placeOn(nodes sets.Set[string], alike []estimator.PodEquivalenceGroup, estimated []*v1.Pod, placed sets.Set[*v1.Pod]) (left []estimator.PodEquivalenceGroup) {
	place := func(pod *v1.Pod) bool {
		if placed.Has(pod) {
			return true
		}
		node := a.sketch.FirstFit(pod, nodes.Has, nil)
		if node != "" {
			a.sketch.Put(pod, node)
			placed.Insert(pod)
		}
		return node != ""
	}
	for _, pod := range estimated {
		place(pod)
	}
	for _, g := range alike {
		if stuck := slices.IndexFunc(g.Pods, func(pod *v1.Pod) bool { return !place(pod) }); stuck >= 0 {
			left = append(left, estimator.PodEquivalenceGroup{Pods: slices.DeleteFunc(g.Pods, placed.Has)})
		}
	}
	return left
}

// options has an estimate for each group that can take some of the pods.
func (a *Autoscaler) options(alike []estimator.PodEquivalenceGroup) (options []expander.Option) {
	for _, p := range a.pools {
		if p.Karpenter != nil || p.size >= p.Max {
			continue
		}
		groups, suited := a.groupsOf(p, alike)
		for i, g := range groups {
			// The estimator gets no time limit, since it would measure that by the wall clock.
			limiter := estimator.NewThresholdBasedEstimationLimiter([]estimator.Threshold{estimator.NewStaticThreshold(p.Max-p.size, 0)})
			e := estimator.NewBinpackingNodeEstimator(&snapshot{sketch: a.sketch}, limiter, estimator.NewDecreasingPodOrderer(), nil, nil, false)
			if nodes, pods := e.Estimate(a.ctx, suited[i], g.template, g); nodes > 0 {
				options = append(options, expander.Option{NodeGroup: g, NodeCount: nodes, Pods: pods})
			}
		}
	}
	return options
}

// groupsOf returns one group for each set of pods that some zone of the pool suits.
func (a *Autoscaler) groupsOf(p *pool, alike []estimator.PodEquivalenceGroup) (groups []*group, suited [][]estimator.PodEquivalenceGroup) {
	same := func(x, y estimator.PodEquivalenceGroup) bool { return x.Exemplar() == y.Exemplar() }
	for _, zone := range p.zonesEmptiestFirst() {
		undo := a.sketch.Mark()
		node := a.freshNode(p, zone)
		a.sketchNode(node)
		fitting := slices.DeleteFunc(slices.Clone(alike), func(g estimator.PodEquivalenceGroup) bool {
			return !a.sketch.Check(g.Exemplar(), node.Name).IsSuccess()
		})
		undo()
		if i := slices.IndexFunc(suited, func(other []estimator.PodEquivalenceGroup) bool { return slices.EqualFunc(other, fitting, same) }); i >= 0 {
			groups[i].zones = append(groups[i].zones, zone)
		} else if len(fitting) > 0 {
			groups = append(groups, &group{pool: p, zones: []string{zone}, template: nodeInfoOf(node, a.perNodePods(node))})
			suited = append(suited, fitting)
		}
	}
	return groups, suited
}

// expand takes the option that costs least for each pod. Unless all have prices, it uses the default expander, least-waste.
func (a *Autoscaler) expand(options []expander.Option) expander.Option {
	priceOf := func(o expander.Option) *float64 { return o.NodeGroup.(*group).pool.PricePerHour }
	if !slices.ContainsFunc(options, func(o expander.Option) bool { return priceOf(o) == nil }) {
		perPod := func(o expander.Option) float64 { return *priceOf(o) * float64(o.NodeCount) / float64(len(o.Pods)) }
		return slices.MinFunc(options, func(x, y expander.Option) int { return cmp.Compare(perPod(x), perPod(y)) })
	}
	templates := map[string]*framework.NodeInfo{}
	for _, o := range options {
		templates[o.NodeGroup.Id()] = o.NodeGroup.(*group).template
	}
	return waste.NewFilter().BestOptions(a.ctx, options, templates)[0]
}
