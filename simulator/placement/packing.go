package placement

// The simple baselines. Products are converted to float64 so that no machine
// fuses them with an addition, and rounds differently.

import fwk "k8s.io/kube-scheduler/framework"

// percentOf turns a fraction into a score.
func percentOf(fraction float64) int64 {
	return min(max(int64(100*fraction), fwk.MinScore), fwk.MaxScore)
}

// bestFit prefers the node with the least CPU and GPU left afterwards.
func bestFit(env Environment) Rule {
	return Rule{Score: func(r Request, n *Node) int64 {
		return percentOf(1 - (env.cpuShare(n.FreeMilliCPU-r.MilliCPU)+env.gpuShare(n.FreeMilliGPU()-r.MilliGPU()))/2)
	}}
}

// dotProduct prefers the smallest dot product of the request and what is left.
func dotProduct(env Environment) Rule {
	return Rule{Score: func(r Request, n *Node) int64 {
		cpu := float64(env.cpuShare(n.FreeMilliCPU) * env.cpuShare(r.MilliCPU))
		gpu := float64(env.gpuShare(n.FreeMilliGPU()) * env.gpuShare(r.MilliGPU()))
		return percentOf(1 - (cpu+gpu)/2)
	}}
}

// gpuPacking fills GPUs in use first, then idle GPUs of nodes in use, then idle nodes.
func gpuPacking(Environment) Rule {
	const idleNode, idleGPU = 33, 50
	return Rule{Score: func(r Request, n *Node) int64 {
		gpu := n.TightestGPU(r)
		idle := n.GPUsWith(WholeGPU)
		switch {
		case r.GPUs == 0 || gpu < 0:
			return 0
		case idle == len(n.FreeGPUs):
			return int64(max(idleNode-idle, min(idle, idleNode)))
		case n.FreeGPUs[gpu] == WholeGPU:
			return int64(max(idleGPU-r.GPUs, idleNode))
		default:
			return fwk.MaxScore - int64(n.FreeGPUs[gpu]/100)
		}
	}}
}

// gpuClustering keeps pods of one class together: those that share a GPU, and
// those that take the same number of whole ones. Within a tier, fuller nodes win.
func gpuClustering(env Environment) Rule {
	const tier = 25
	return Rule{Score: func(r Request, n *Node) int64 {
		if r.GPUs == 0 {
			return 0
		}
		alike := 0
		for _, other := range n.GPUPods {
			if other.GPUs == r.GPUs && other.Shares() == r.Shares() {
				alike++
			}
		}
		fullness := int64(tier * max(env.MostMilliGPU-n.FreeMilliGPU(), 0) / max(env.MostMilliGPU, 1))
		switch {
		case len(n.GPUPods) == 0:
			return tier + fullness
		case alike == len(n.GPUPods):
			return 3*tier + fullness
		case alike > 0:
			return 2*tier + fullness
		default:
			return fullness
		}
	}}
}
