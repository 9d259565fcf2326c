package placement

import "iter"

// Fragmentation is the free GPU capacity that a typical pod could not use, as Weng et al. measure it.
type Fragmentation struct {
	GPUs float64 `json:"gpus"`
	// Percent is of all the free capacity.
	Percent float64 `json:"percent"`
	// GPUs is the sum of these: the pod wants a larger piece or another model, the node lacks the CPU for it, or it wants no GPU.
	Deficient float64 `json:"deficient"`
	Stranded  float64 `json:"stranded"`
	NonGPU    float64 `json:"nonGPU"`
}

// FragmentationMeter returns a function that measures some nodes against a workload.
func FragmentationMeter(workload map[Request]int) func(iter.Seq[*Node]) Fragmentation {
	t := typicalOf(workload)
	return func(nodes iter.Seq[*Node]) (f Fragmentation) {
		var free, all, stranded, nonGPU int
		for n := range nodes {
			left := n.FreeMilliGPU()
			free += left
			all += t.fragmentation(n)
			for _, shape := range t.shapes {
				if shape.GPUs == 0 {
					nonGPU += shape.pods * left
				} else if shape.MilliCPU > n.FreeMilliCPU && shape.Accepts(n.Model) && n.GPUsWith(shape.MilliPerGPU) >= shape.GPUs {
					stranded += shape.pods * left
				}
			}
		}
		inGPUs := func(sum int) float64 { return float64(sum) / float64(max(t.total, 1)) / WholeGPU }
		return Fragmentation{inGPUs(all), 100 * inGPUs(all) * WholeGPU / float64(max(free, 1)), inGPUs(all - stranded - nonGPU), inGPUs(stranded), inGPUs(nonGPU)}
	}
}
