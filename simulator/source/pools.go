package source

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
				static.Spec.NodeName = ""
				static.Spec.NodeSelector = map[string]string{trace.LabelPool: t.Pools[i].Name}
				t.StaticPods = append(t.StaticPods, static)
			}
		}
	}
}

// poolNotes warns of a selector that looks misspelt, which would leave nodes out of every count and price.
func poolNotes(t *trace.Trace) (notes []string) {
	hasNodes := make([]bool, len(t.Pools))
	outside := sets.New[string]()
	for object := range t.AllObjects() {
		if node, ok := object.(*v1.Node); ok && len(t.Pools) > 0 {
			if i := t.PoolOf(node); i >= 0 {
				hasNodes[i] = true
			} else {
				outside.Insert(node.Name)
			}
		}
	}
	for i, pool := range t.Pools {
		if pool.Selector != "" && !hasNodes[i] {
			notes = append(notes, fmt.Sprintf("the selector of the pool %s matches no node", pool.Name))
		}
	}
	if len(outside) > 0 {
		notes = append(notes, fmt.Sprintf("nodes in no pool stay, and are left out of pools' sizes and prices: %d, such as %s", len(outside), sets.List(outside)[0]))
	}
	return notes
}
