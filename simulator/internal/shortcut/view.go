package shortcut

import (
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// view is a snapshot that has only the pods which an affinity term can match. A node appears once for each
// cohort on it, which is safe because InterPodAffinity only adds up what it finds.
type view struct {
	fwk.SharedLister
	fwk.NodeInfoLister
	cycle fwk.CycleState
	nodes []fwk.NodeInfo
}

func (v *view) show(related []*cohort, nodes []*node, cycle fwk.CycleState) {
	v.cycle = cycle
	v.nodes = v.nodes[:0]
	if len(related) == 0 {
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
