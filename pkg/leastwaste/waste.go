package leastwaste

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/preadmit/preadmit/pkg/gpus"
)

// Products in this file are converted to float64. That forbids a fused multiply-add, which would make scores differ between hosts.

// These were tuned on the seeds 1000 and 1001 of nine openb lists. Amounts are in thousandths of a GPU.
const (
	// choosiness is the waste that makes a pod e times less likely to be put on a GPU.
	choosiness = 400
	// neverFilled is the weight of a GPU's room staying empty, beside the pods that would fit it.
	neverFilled = 0.02
	// idleWaste is added for an idle GPU, so that a fraction of one is not squeezed into a poor fit.
	idleWaste = 40
	// strandedWeight is for GPUs with too little CPU or memory. thrift makes the pods that need least of those count most.
	strandedWeight, thrift = 128, 4
	// unwantedWeight is for GPUs of a model that pods refuse, and splitWeight for too few idle ones for a large pod.
	unwantedWeight, splitWeight = 0.125, 0.3
	// packingWeight breaks ties in favour of fuller nodes.
	packingWeight = 0.05
)

// outlook is what a workload will make of the GPUs of one model.
type outlook struct {
	// waste[n] is what a GPU with n thousandths free is expected to have left in the end.
	waste       [gpus.WholeGPU + 1]float64
	cpu, memory appetite
	// unwanted is the share of all demand that refuses the model, and tooLarge, by a node's idle GPUs, the share that needs more.
	unwanted float64
	tooLarge []float64
}

func outlookOf(workload map[gpus.Request]int, model string) *outlook {
	o := &outlook{}
	gpusBySize := map[int]float64{}
	demand := 0.0
	for shape, pods := range workload {
		demand += float64(pods * shape.MilliGPU())
	}
	for _, shape := range gpus.SortedRequests(workload) {
		share := float64(workload[shape]*shape.MilliGPU()) / demand
		if shape.MilliGPU() == 0 {
			continue
		}
		if !shape.Accepts(model) {
			o.unwanted += share
			continue
		}
		gpusBySize[shape.MilliPerGPU] += float64(workload[shape] * shape.GPUs)
		o.cpu = append(o.cpu, serving{perGPU: float64(shape.MilliCPU) / float64(shape.MilliGPU()), weight: share})
		o.memory = append(o.memory, serving{perGPU: float64(shape.MemoryBytes) / float64(shape.MilliGPU()), weight: share})
		if shape.GPUs > 1 {
			o.tooLarge = append(o.tooLarge, make([]float64, max(shape.GPUs-len(o.tooLarge), 0))...)
			for idle := range shape.GPUs {
				o.tooLarge[idle] += share
			}
		}
	}
	o.expectWaste(gpusBySize)
	o.cpu.accumulate()
	o.memory.accumulate()
	return o
}

// expectWaste works upwards: what some room will waste is the mean of what is wasted after each pod that fits it.
func (o *outlook) expectWaste(gpusBySize map[int]float64) {
	sizes := slices.Sorted(maps.Keys(gpusBySize))
	all := 0.0
	for _, size := range sizes {
		all += gpusBySize[size]
	}
	for free := 1; free <= gpus.WholeGPU; free++ {
		var sum, weights float64
		add := func(waste, share float64) {
			weight := float64(share * math.Exp(-waste/choosiness))
			sum += float64(weight * waste)
			weights += weight
		}
		add(float64(free), neverFilled)
		for _, size := range sizes {
			if size <= free {
				add(o.waste[free-size], gpusBySize[size]/all)
			}
		}
		o.waste[free] = sum / weights
	}
	o.waste[gpus.WholeGPU] += idleWaste
}

// appetite is how much CPU or memory the shapes need beside their GPUs, the thriftiest first.
type appetite []serving

type serving struct {
	perGPU float64
	// Once accumulated, these are sums over this shape and the hungrier ones.
	weight, weightPerUnit float64
}

func (a appetite) accumulate() {
	slices.SortStableFunc(a, func(x, y serving) int { return cmp.Compare(x.perGPU, y.perGPU) })
	var all, hungrier, perUnit float64
	for _, s := range a {
		all += s.weight
	}
	for i, s := range slices.Backward(a) {
		before := math.Pow(hungrier/all, thrift)
		hungrier += s.weight
		a[i].weight = math.Pow(hungrier/all, thrift)
		if s.perGPU > 0 {
			perUnit += (a[i].weight - before) / s.perGPU
		}
		a[i].weightPerUnit = perUnit
	}
}

// stranded returns the share of a node's GPUs that the shapes would leave idle, if it has so much for each.
func (a appetite) stranded(perGPU float64) float64 {
	i := sort.Search(len(a), func(i int) bool { return a[i].perGPU > perGPU })
	if i == len(a) {
		return 0
	}
	return a[i].weight - float64(perGPU*a[i].weightPerUnit)
}

// cost is the GPU capacity that the node is expected to waste, in thousandths.
func (o *outlook) cost(n *gpus.Node) (cost float64) {
	for _, free := range n.FreeGPUs {
		cost += o.waste[free]
	}
	free := float64(n.FreeMilliGPU())
	if usable := free - cost; usable > 0 {
		lackingCPU := o.cpu.stranded(float64(n.FreeMilliCPU) / usable)
		lackingMemory := o.memory.stranded(float64(n.FreeMemoryBytes) / usable)
		cost += float64(strandedWeight * usable * max(lackingCPU, lackingMemory))
	}
	if idle := n.GPUsWith(gpus.WholeGPU); idle < len(o.tooLarge) {
		cost += float64(splitWeight * o.tooLarge[idle] * free)
	}
	return cost + float64(unwantedWeight*o.unwanted*free) + float64(packingWeight*math.Sqrt(free))
}

// added returns the least cost that the pod can add to a node, and for a sharing pod the GPU that gives it.
func (o *outlook) added(r gpus.Request, n *gpus.Node) (cost float64, gpu int) {
	var buffer [16]int
	after := gpus.Node{FreeMilliCPU: n.FreeMilliCPU - r.MilliCPU, FreeMemoryBytes: n.FreeMemoryBytes - r.MemoryBytes, FreeGPUs: append(buffer[:0], n.FreeGPUs...)}
	gpu = -1
	if !r.Shares() {
		for range min(r.GPUs, n.GPUsWith(gpus.WholeGPU)) {
			after.FreeGPUs[after.TightestGPU(r)] = 0
		}
		return o.cost(&after) - o.cost(n), gpu
	}
	for i, free := range n.FreeGPUs {
		if free >= r.MilliPerGPU && slices.Index(n.FreeGPUs, free) == i {
			after.FreeGPUs[i] -= r.MilliPerGPU
			if c := o.cost(&after); gpu < 0 || c < cost {
				cost, gpu = c, i
			}
			after.FreeGPUs[i] = free
		}
	}
	return cost - o.cost(n), gpu
}
