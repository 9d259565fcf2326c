package controllers

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller/daemon"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// daemonCensus tracks which nodes have changed, so that a sync can skip the rest.
type daemonCensus struct {
	api       *apiserver.Server
	pods      map[daemonOnNode][]*v1.Pod
	coverages map[types.UID]*coverage
}

type daemonOnNode struct {
	set  types.UID
	node string
}

// coverage is what is known of the nodes for one version of a DaemonSet.
type coverage struct {
	version *appsv1.DaemonSet
	// unsettled nodes have changed since the last sync, or needed something then.
	unsettled, wanted sets.Set[string]
	verdicts          map[string]daemonVerdict
}

// daemonVerdict caches upstream's answer to whether a DaemonSet's pod should run on one version of a node.
type daemonVerdict struct {
	node               *v1.Node
	shouldRun, mayStay bool
}

func (c *coverage) verdictOn(logger klog.Logger, node *v1.Node) daemonVerdict {
	verdict := c.verdicts[node.Name]
	if verdict.node != node {
		verdict.node = node
		verdict.shouldRun, verdict.mayStay = daemon.NodeShouldRunDaemonPod(logger, node, c.version)
		c.verdicts[node.Name] = verdict
	}
	return verdict
}

func newDaemonCensus(api *apiserver.Server) *daemonCensus {
	c := &daemonCensus{api, map[daemonOnNode][]*v1.Pod{}, map[types.UID]*coverage{}}
	api.Pods.Observe(c.onPod)
	api.Nodes.Observe(func(change engine.Change[*v1.Node]) {
		for _, coverage := range c.coverages {
			coverage.unsettled.Insert(change.Latest().Name)
		}
	})
	return c
}

func (c *daemonCensus) onPod(change engine.Change[*v1.Pod]) {
	owner := metav1.GetControllerOfNoCopy(change.Latest())
	if owner == nil || owner.Kind != "DaemonSet" {
		return
	}
	if node, err := daemonutil.GetTargetNodeName(change.Latest()); err == nil {
		key := daemonOnNode{owner.UID, node}
		c.pods[key] = change.ApplyTo(c.pods[key])
		if c.coverages[owner.UID] != nil {
			c.coverages[owner.UID].unsettled.Insert(node)
		}
	}
}

func (c *daemonCensus) coverageOf(ds *appsv1.DaemonSet) *coverage {
	if c.coverages[ds.UID] == nil {
		c.coverages[ds.UID] = &coverage{unsettled: sets.New[string](), wanted: sets.New[string]()}
	}
	coverage := c.coverages[ds.UID]
	if coverage.version != ds {
		coverage.version = ds
		coverage.verdicts = map[string]daemonVerdict{}
		for _, node := range c.api.Nodes.List() {
			coverage.unsettled.Insert(node.Name)
		}
		for _, pod := range c.api.Pods.OwnedBy(ds.UID) {
			node, _ := daemonutil.GetTargetNodeName(pod) // it may be gone
			coverage.unsettled.Insert(node)
		}
	}
	return coverage
}

// podsOf returns the DaemonSet's pods that are bound to a node or meant for it, oldest first.
func (c *daemonCensus) podsOf(ds *appsv1.DaemonSet, node string) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(c.pods[daemonOnNode{ds.UID, node}]), func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil && podutil.IsPodTerminal(pod)
	})
}
