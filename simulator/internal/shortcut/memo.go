package shortcut

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// mostShapes bounds the memory: each takes 48 bytes for a node.
const mostShapes = 256

// verdict is what the node-local plugins said of one shape on one generation of a node.
type verdict struct {
	generation int64
	status     *fwk.Status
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
	shape := shapeOf(y.pod)
	kept, _ := y.memos.Get(shape)
	if y.memo, _ = kept.([]verdict); len(y.memo) < y.census.ids {
		y.memo = append(y.memo, make([]verdict, y.census.ids-len(y.memo))...)
		y.memos.Add(shape, y.memo)
	}
	for _, filter := range y.later {
		if !y.state.GetSkipFilterPlugins().Has(filter.Name()) {
			y.laterFilters = append(y.laterFilters, filter)
		}
	}
}

func (y *cycle) filter(n *node) *fwk.Status {
	if y.memo == nil {
		return y.RunFilterPluginsWithNominatedPods(y.ctx, y.state, y.pod, n.info)
	}
	v := &y.memo[n.id]
	if v.generation != n.generation {
		*v = verdict{generation: n.generation}
		for _, filter := range y.first {
			if v.status == nil && !y.state.GetSkipFilterPlugins().Has(filter.Name()) {
				v.status = y.runFilter(filter, n)
			}
		}
	}
	if len(y.NominatedPodsForNode(n.name)) > 0 {
		return y.RunFilterPluginsWithNominatedPods(y.ctx, y.state, y.pod, n.info)
	}
	status := v.status
	for i := 0; status == nil && i < len(y.laterFilters); i++ {
		status = y.runFilter(y.laterFilters[i], n)
	}
	return status
}

func (y *cycle) runFilter(filter fwk.FilterPlugin, n *node) *fwk.Status {
	if status := filter.Filter(y.ctx, y.state, y.pod, n.info); !status.IsSuccess() {
		return status.WithPlugin(filter.Name())
	}
	return nil
}
