package input

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

// ShareStaticPods gives a pool's new nodes the static pods that are pinned to its first node.
func ShareStaticPods(t *trace.Trace) {
	done := make([]bool, len(t.Pools))
	for object := range t.AllObjects() {
		node, ok := object.(*v1.Node)
		if !ok || !slices.Contains(done, false) {
			continue
		}
		i := t.PoolOf(node)
		if i < 0 || done[i] {
			continue
		}
		done[i] = true
		fresh := t.Pools[i].NewNode("new", "")
		for _, static := range t.StaticPods {
			if static.Spec.NodeName == node.Name && !slices.ContainsFunc(t.StaticPods, func(s trace.StaticPod) bool { return s.Name == static.Name && s.RunsOn(fresh) }) {
				static.Spec.NodeName, static.Spec.NodeSelector = "", map[string]string{trace.LabelPool: t.Pools[i].Name}
				t.StaticPods = append(t.StaticPods, static)
			}
		}
	}
}
