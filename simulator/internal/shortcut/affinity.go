package shortcut

// InterPodAffinity tries a pod's terms on every pod in the cluster, and their terms on it. narrowedAffinity
// shows it only the pods for which that can succeed. It then writes the same state as it would have, so its
// Filter and preemption need no change.

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
)

type narrowedAffinity struct {
	*interpodaffinity.InterPodAffinity
	census *census
	view   *view
	// related is the cohorts in the view. contested marks the domains that hold one of their pods, and is nil until
	// it is needed.
	related   []*cohort
	contested map[*topology][]bool
}

func newNarrowedAffinity(ctx context.Context, args runtime.Object, handle fwk.Handle, c *census) (*narrowedAffinity, error) {
	v := &view{SharedLister: c.snapshot, NodeInfoLister: c.snapshot}
	twin, err := plugins.NewInTreeRegistry()[interpodaffinity.Name](ctx, args, viewingHandle{handle, v})
	if err != nil {
		return nil, err
	}
	return &narrowedAffinity{InterPodAffinity: twin.(*interpodaffinity.InterPodAffinity), census: c, view: v}, nil
}

func (a *narrowedAffinity) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !a.narrowTo(pod, state) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return a.InterPodAffinity.PreFilter(ctx, state, pod, a.view.nodes)
}

func (a *narrowedAffinity) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if !a.narrowTo(pod, state) {
		return fwk.NewStatus(fwk.Skip)
	}
	return a.InterPodAffinity.PreScore(ctx, state, pod, nodes)
}

// narrowTo fills the view for a cycle, and reports whether any term bears on the pod.
func (a *narrowedAffinity) narrowTo(pod *v1.Pod, state fwk.CycleState) bool {
	hasTerms := affinityToPods(pod) != nil
	if a.view.cycle != state {
		related := a.census.concernedWith(pod)
		if hasTerms {
			info, _ := framework.NewPodInfo(pod) // the plugin reports a bad term
			for _, term := range termsOf(info) {
				for _, namespace := range namespacesOf(term) {
					related = append(related, a.census.matching(namespace, term.Selector)...)
				}
			}
		}
		a.related = related
		a.contested = nil
		a.view.show(related, a.census.nodes, state)
	}
	return hasTerms || len(a.view.nodes) > 0
}

// screen passes the nodes that share no domain with a pod in the view, since no anti-affinity reaches those.
func (a *narrowedAffinity) screen(y *cycle, batch []nodeID, passes []bool) {
	if len(fwk.GetPodAffinityTerms(y.pod.Spec.Affinity)) > 0 {
		return
	}
	if a.contested == nil {
		a.findContested(y.pod)
	}
	for i := range passes {
		passes[i] = true
	}
	for t, taken := range a.contested {
		for i, id := range batch {
			passes[i] = passes[i] && !taken[t.places[id].domain]
		}
	}
}

func (a *narrowedAffinity) findContested(pod *v1.Pod) {
	a.contested = map[*topology][]bool{}
	keys := sets.New[string]()
	for _, term := range fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity) {
		keys.Insert(term.TopologyKey)
	}
	for _, group := range a.related {
		for _, term := range group.example.RequiredAntiAffinityTerms {
			keys.Insert(term.TopologyKey)
		}
	}
	for key := range keys {
		t := a.census.topologyOf(key)
		a.contested[t] = make([]bool, len(t.domains))
		for _, group := range a.related {
			for _, on := range group.on {
				a.contested[t][t.places[on.id].domain] = true
			}
		}
	}
}
