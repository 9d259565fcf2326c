package shortcut

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// mostShapes bounds the memory: each takes 48 bytes for a node.
const mostShapes = 256

// memo is what is remembered of one shape.
type memo struct {
	verdicts []verdict
	// preScored holds what the node-local scorers prepared, and skipped those that had nothing to say.
	preScored fwk.CycleState
	skipped   [len(localScorers)]bool
}

// verdict is what the node-local plugins said of one shape on one generation of a node.
type verdict struct {
	generation int64
	status     *fwk.Status
	// barred says that the Node itself failed, whatever is on it.
	barred bool
	// scored has a bit for each of the scores that is known.
	scored uint8
	scores [len(localScorers)]int32
}

// shapeOf is all that node-local plugins read of a pod that waits for a node.
func shapeOf(pod *v1.Pod) string {
	spec := &pod.Spec
	shape := v1.PodSpec{
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, HostNetwork: spec.HostNetwork, Overhead: spec.Overhead, Resources: spec.Resources,
		InitContainers: containerShapes(spec.InitContainers), Containers: containerShapes(spec.Containers),
	}
	if spec.Affinity != nil {
		shape.Affinity = &v1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := shape.Marshal() // it sorts maps, and cannot fail
	return string(encoded)
}

func containerShapes(containers []v1.Container) []v1.Container {
	shapes := make([]v1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		shapes[i].Resources.Requests, shapes[i].RestartPolicy = c.Resources.Requests, c.RestartPolicy
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				shapes[i].Ports = append(shapes[i].Ports, port)
			}
		}
	}
	return shapes
}

// recall finds the verdicts on pods of this one's shape.
func (y *cycle) recall() {
	if !y.hasFilters || y.pod.Spec.NodeName != "" {
		return
	}
	if id := apiserver.IDOf(&y.pod.Spec); id != y.lastSpec {
		y.lastSpec, y.lastShape = id, shapeOf(y.pod)
	}
	kept, _ := y.memos.Get(y.lastShape)
	if y.memo, _ = kept.(*memo); y.memo == nil {
		y.memo = &memo{}
		y.memos.Add(y.lastShape, y.memo)
	}
	y.memo.verdicts = append(y.memo.verdicts, make([]verdict, y.census.ids-len(y.memo.verdicts))...)
	y.objectFilters, y.roomFilters, y.laterFilters = y.active(y.onObject), y.active(y.onRoom), y.active(y.later)
}

func (y *cycle) active(filters []fwk.FilterPlugin) []fwk.FilterPlugin {
	return slices.DeleteFunc(slices.Clone(filters), func(f fwk.FilterPlugin) bool { return y.state.GetSkipFilterPlugins().Has(f.Name()) })
}

// filter returns nil for a node that passes.
func (y *cycle) filter(n *node) *fwk.Status {
	if y.memo == nil {
		return y.filterInFramework(n)
	}
	v := &y.memo.verdicts[n.id]
	if v.generation < n.objectSince {
		*v = verdict{status: y.runFilters(y.objectFilters, n)}
		v.barred = v.status != nil
	}
	if v.generation != n.generation {
		if v.generation, v.scored = n.generation, v.scored&objectScores; !v.barred {
			v.status = y.runFilters(y.roomFilters, n)
		}
	}
	switch {
	case n.mayHaveNominees && len(y.NominatedPodsForNode(n.name)) > 0:
		return y.filterInFramework(n)
	case v.status != nil:
		return v.status
	default:
		return y.runFilters(y.laterFilters, n)
	}
}

func (y *cycle) filterInFramework(n *node) *fwk.Status {
	if status := y.RunFilterPluginsWithNominatedPods(y.ctx, y.state, y.pod, n.info); !status.IsSuccess() {
		return status
	}
	return nil
}

func (y *cycle) runFilters(filters []fwk.FilterPlugin, n *node) *fwk.Status {
	for _, filter := range filters {
		if status := filter.Filter(y.ctx, y.state, y.pod, n.info); !status.IsSuccess() {
			return status.WithPlugin(filter.Name())
		}
	}
	return nil
}
