// Package shortcut chooses the node that upstream's SchedulePod would, for less.
//
// It calls the same plugins on the same nodes in the same order, but remembers
// what node-local ones said of a pod's shape until the node changes. For spreading
// and affinity, a census of the pods spares a look at each. Tests compare all of
// this with the plain path.
package shortcut

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	upstream "k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"
)

// Chooser serves the profiles of one scheduler.
type Chooser struct {
	profiles map[string]*profile
	census   *census
	cache    *podCache
	// next is where the search starts, which moves on so that every node gets a turn.
	next int

	// These are kept for their memory.
	feasible []*node
	failures []failure
	infos    []fwk.NodeInfo
	scores   fwk.NodeScoreList
	totals   []int64
	spread   []crowded
	tally    []int32
}

type failure struct {
	node   *node
	status *fwk.Status
}

// New returns a Chooser for a scheduler that was made from this configuration and snapshot.
func New(ctx context.Context, s *upstream.Scheduler, config *schedconfig.KubeSchedulerConfiguration, snapshot *internalcache.Snapshot) (*Chooser, error) {
	c := &Chooser{profiles: map[string]*profile{}, census: newCensus(snapshot)}
	c.cache = &podCache{Cache: s.Cache, costs: costs{}, pods: map[types.UID]*cachedPod{}, byNode: map[string]*lodging{}, updated: c.census.refresh}
	s.Cache = c.cache
	for _, given := range config.Profiles {
		p, err := newProfile(ctx, s.Profiles[given.SchedulerName], given.PluginConfig, c.census)
		if err != nil {
			return nil, err
		}
		p.percentage = int(ptr.Deref(given.PercentageOfNodesToScore, ptr.Deref(config.PercentageOfNodesToScore, 0)))
		c.profiles[given.SchedulerName] = p
	}
	return c, nil
}

// cycle is one pod's attempt.
type cycle struct {
	*Chooser
	*profile
	ctx   context.Context
	state fwk.CycleState
	pod   *v1.Pod
	// memo is nil for a pod that names its nodes.
	memo                                     *memo
	objectFilters, roomFilters, laterFilters []filter
	// nominated is the pod's nominated node, or nil.
	nominated *node
	// hard is the pod's hard spread constraints, and putOff their plugin until it has run.
	hard   []constraint
	putOff *preFilter
}

// Choose returns a node's name, or upstream's error. The snapshot must be up to date.
func (c *Chooser) Choose(ctx context.Context, state fwk.CycleState, pod *v1.Pod, ties Ties) (string, error) {
	if len(c.census.nodes) == 0 {
		return "", upstream.ErrNoNodesAvailable
	}
	y := &cycle{Chooser: c, profile: c.profiles[pod.Spec.SchedulerName], ctx: ctx, state: state, pod: pod}
	diagnosis := framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}
	c.feasible, c.failures = c.feasible[:0], c.failures[:0]
	switch err := y.findFeasible(&diagnosis); {
	case err != nil:
		return "", err
	case len(c.feasible) == 1:
		return c.feasible[0].name, nil
	case len(c.feasible) > 1:
		return y.best(ties)
	}
	y.completeState()
	for _, f := range c.failures {
		diagnosis.NodeToStatus.Set(f.node.name, f.status)
		diagnosis.AddPluginStatus(f.status)
	}
	return "", &framework.FitError{Pod: pod, NumAllNodes: len(c.census.nodes), Diagnosis: diagnosis}
}

func (y *cycle) findFeasible(diagnosis *framework.Diagnosis) error {
	subset, status, narrowing := y.runPreFilters()
	if diagnosis.UnschedulablePlugins = narrowing; status.IsRejected() {
		diagnosis.NodeToStatus.SetAbsentNodesStatus(status)
		diagnosis.PreFilterMsg = status.Message()
		diagnosis.AddPluginStatus(status)
		return nil
	} else if !status.IsSuccess() {
		return status.AsError()
	}
	if y.nominated = y.census.byName[y.pod.Status.NominatedNodeName]; y.nominated != nil {
		if _, err := y.search([]*node{y.nominated}); err != nil || len(y.feasible) > 0 {
			return err
		}
	}
	nodes := y.census.nodes
	if subset.AllNodes() {
		y.recall()
	} else {
		nodes = y.census.named(sets.List(subset.NodeNames))
		diagnosis.NodeToStatus.SetAbsentNodesStatus(fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", sets.List(narrowing))))
	}
	failedBefore := len(y.failures)
	judged, err := y.search(nodes)
	y.next = (y.next + failedBefore + judged) % len(y.census.nodes)
	return err
}
