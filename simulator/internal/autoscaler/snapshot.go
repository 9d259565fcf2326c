package autoscaler

import (
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/preadmit/preadmit/simulator/internal/scheduler"
)

// snapshot implements the part of Cluster Autoscaler's ClusterSnapshot that its estimator uses. The real one
// tries nodes in map order, so one seed would not give one result.
type snapshot struct {
	clustersnapshot.ClusterSnapshot
	sketch *scheduler.Sketch
	undo   func()
	added  map[string]*framework.NodeInfo
}

func (s *snapshot) Fork() {
	s.undo = s.sketch.Mark()
	s.added = map[string]*framework.NodeInfo{}
}
func (s *snapshot) Revert() { s.undo() }

func (s *snapshot) AddNodeInfo(info *framework.NodeInfo) error {
	s.added[info.Node().Name] = info
	s.sketch.AddNode(info.Node())
	for _, pod := range info.Pods() {
		s.sketch.Put(pod.Pod, info.Node().Name)
	}
	return nil
}

func (s *snapshot) SchedulePod(pod *v1.Pod, nodeName string) clustersnapshot.SchedulingError {
	if status := s.sketch.Check(pod, nodeName); !status.IsSuccess() {
		return clustersnapshot.NewFailingPredicateError(pod, status.Plugin(), status.Reasons(), "", "")
	}
	s.sketch.Put(pod, nodeName)
	return nil
}

// SchedulePodOnAnyNodeMatching tries only the new nodes. Every pod has failed on the others already.
func (s *snapshot) SchedulePodOnAnyNodeMatching(pod *v1.Pod, options clustersnapshot.SchedulingOptions) (string, clustersnapshot.SchedulingError) {
	nodeName := s.sketch.FirstFit(pod, func(name string) bool { return s.added[name] != nil && options.IsNodeAcceptable(s.added[name]) }, nil)
	if nodeName == "" {
		return "", clustersnapshot.NewNoNodesPassingPredicatesFoundError(pod)
	}
	s.sketch.Put(pod, nodeName)
	return nodeName, nil
}

// group is one zone of a pool. An estimator and an expander ask a node group only for its name.
type group struct {
	cloudprovider.NodeGroup
	pool *pool
	// zones are those that suit the same pods, and share the new nodes as with --balance-similar-node-groups.
	zones    []string
	template *framework.NodeInfo
}

func (g *group) Id() string { return g.template.Node().Name } //nolint:revive // upstream's name

func nodeInfoOf(node *v1.Node, pods []*v1.Pod) *framework.NodeInfo {
	info := framework.NewNodeInfo(node, nil)
	for _, pod := range pods {
		info.AddPod(framework.NewPodInfo(pod, nil))
	}
	return info
}
