package admission

import "math"

// Grains is a coarse measure of room: one grain is a pod slot, 100m of CPU and
// 256 MiB of memory. Pods that together take no more grains than a node has
// spare are admitted in any order. The reverse does not hold.
type Grains int64

const (
	grainMilliCPU = 100
	grainMemory   = 256 << 20
	// tooCoarse is more than any node has spare. It is the size of a pod that
	// needs something that grains do not measure, such as a GPU or a host port.
	tooCoarse Grains = math.MaxInt32
)

// Grains returns how many grains cover the pod.
func (p *Pod) Grains() Grains {
	cost := p.highestCost()
	if len(p.ports) > 0 || len(cost.scalars) > 0 || cost.core[slotStorage] > 0 {
		return tooCoarse
	}
	// The extra grain rounds up, and covers the pod's slot.
	grains := max(cost.core[slotCPU]/grainMilliCPU, cost.core[slotMemory]/grainMemory) + 1
	return min(Grains(grains), tooCoarse)
}

// SpareGrains returns how many whole grains are free.
func (n *Node) SpareGrains() Grains {
	free := func(slot int) int64 { return n.allocatable.core[slot] - n.used.core[slot] }
	spare := Grains(min(free(slotPods), free(slotCPU)/grainMilliCPU, free(slotMemory)/grainMemory))
	return min(max(spare, 0), tooCoarse-1)
}
