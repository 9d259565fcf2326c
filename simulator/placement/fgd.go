package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// typicalShare is how much of the workload the typical shapes cover.
const typicalShare = 0.95

// typical is the most popular shapes, with their counts. Memory plays no part.
type typical struct {
	shapes []popularShape
	total  int
}

type popularShape struct {
	Request
	pods int
}

// fgd is fragmentation gradient descent: it prefers the node and the GPU where the
// pod adds least to the GPU capacity that a typical pod could not use.
func fgd(env Environment) Rule {
	t := typicalOf(env.Workload)
	return Rule{
		Score: func(r Request, n *Node) int64 {
			score, _ := t.descend(r, n)
			return score
		},
		ChooseGPU: func(r Request, n *Node) int {
			_, gpu := t.descend(r, n)
			return gpu
		},
	}
}

func typicalOf(workload map[Request]int) (t typical) {
	counts := map[Request]int{}
	all := 0
	for shape, pods := range workload {
		shape.MemoryBytes = 0
		counts[shape] += pods
		all += pods
	}
	for _, shape := range slices.SortedFunc(maps.Keys(counts), func(a, b Request) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.MilliCPU, b.MilliCPU), a.MilliGPU()-b.MilliGPU(), cmp.Compare(a.Models, b.Models))
	}) {
		if float64(t.total) >= typicalShare*float64(all) {
			break
		}
		t.shapes = append(t.shapes, popularShape{shape, counts[shape]})
		t.total += counts[shape]
	}
	return t
}

// descend returns the best score on a node, and for a sharing pod the GPU that gives it.
func (t typical) descend(r Request, n *Node) (score int64, gpu int) {
	var buffer [16]int
	before := t.fragmentation(n)
	after := Node{Model: n.Model, FreeMilliCPU: n.FreeMilliCPU - r.MilliCPU, FreeGPUs: append(buffer[:0], n.FreeGPUs...)}
	gain := func() int64 {
		inGPUs := float64(before-t.fragmentation(&after)) / float64(max(t.total, 1)) / WholeGPU
		return percentOf(1 / (1 + math.Exp(-inGPUs)))
	}
	if !r.Shares() {
		for range min(r.GPUs, n.GPUsWith(WholeGPU)) {
			after.FreeGPUs[after.TightestGPU(r)] = 0
		}
		return gain(), -1
	}
	gpu = -1
	for i, free := range n.FreeGPUs {
		if free < r.MilliPerGPU || slices.Index(n.FreeGPUs, free) < i {
			continue
		}
		after.FreeGPUs[i] -= r.MilliPerGPU
		if s := gain(); gpu < 0 || s > score {
			score = s
			gpu = i
		}
		after.FreeGPUs[i] = free
	}
	return score, gpu
}

// fragmentation adds up, over the typical pods, the thousandths that each could not use.
func (t typical) fragmentation(n *Node) (sum int) {
	all := n.FreeMilliGPU()
	for i := range t.shapes {
		shape := &t.shapes[i]
		unusable := all
		if shape.GPUs > 0 && shape.MilliCPU <= n.FreeMilliCPU && shape.Accepts(n.Model) {
			large := 0
			crumbs := 0
			for _, free := range n.FreeGPUs {
				if free >= shape.MilliPerGPU {
					large++
				} else {
					crumbs += free
				}
			}
			if large >= shape.GPUs {
				unusable = crumbs
			}
		}
		sum += shape.pods * unusable
	}
	return sum
}
