package shortcut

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
}

func newNarrowedAffinity(ctx context.Context, args runtime.Object, handle fwk.Handle, c *census) (*narrowedAffinity, error) {
	v := &view{SharedLister: c.snapshot, NodeInfoLister: c.snapshot}
	twin, err := plugins.NewInTreeRegistry()[interpodaffinity.Name](ctx, args, viewingHandle{handle, v})
	if err != nil {
		return nil, err
	}
	return &narrowedAffinity{twin.(*interpodaffinity.InterPodAffinity), c, v}, nil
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
		a.view.show(related, a.census.nodes, state)
	}
	return hasTerms || len(a.view.nodes) > 0
}

// view is a snapshot with only some pods. The plugin sums over nodes, so a node may stand in it several times.
type view struct {
	fwk.SharedLister
	fwk.NodeInfoLister
	cycle fwk.CycleState
	nodes []fwk.NodeInfo
}

func (v *view) show(related []*cohort, nodes []*node, cycle fwk.CycleState) {
	if v.cycle, v.nodes = cycle, v.nodes[:0]; len(related) == 0 {
		return
	}
	for group := range sets.New(related...) {
		var copies []fwk.PodInfo
		parts := make([]partOfNode, len(group.on))
		for i, on := range group.on {
			for len(copies) < int(on.pods) {
				copies = append(copies, group.example)
			}
			parts[i] = partOfNode{nodes[on.id], copies[:on.pods]}
			v.nodes = append(v.nodes, &parts[i])
		}
	}
}

func (v *view) NodeInfos() fwk.NodeInfoLister                     { return v }
func (v *view) List() ([]fwk.NodeInfo, error)                     { return v.nodes, nil }
func (v *view) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return v.nodes, nil }
func (v *view) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.nodes, nil
}

// partOfNode is a node with only the pods of one cohort.
type partOfNode struct {
	*node
	pods []fwk.PodInfo
}

func (p *partOfNode) GetPods() []fwk.PodInfo                         { return p.pods }
func (p *partOfNode) GetPodsWithAffinity() []fwk.PodInfo             { return p.pods }
func (p *partOfNode) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return p.pods }

type viewingHandle struct {
	fwk.Handle
	view *view
}

func (h viewingHandle) SnapshotSharedLister() fwk.SharedLister { return h.view }
