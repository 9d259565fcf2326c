package placement_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/simulator/placement"
)

func ExampleNode_TightestGPU() {
	node := placement.Node{FreeGPUs: []int{1000, 300, 600}}
	fmt.Println(node.TightestGPU(placement.Request{GPUs: 1, MilliPerGPU: 500}))
	// Output: 2
}

func TestEachPackingPlacementPrefersAGPUInUse(t *testing.T) {
	pod := st.MakePod().Req(map[v1.ResourceName]string{"cpu": "1", placement.ResourceGPU: "1"}).Obj()
	request := placement.RequestOf(pod)
	ctx := placement.WithEnvironment(t.Context(), placement.Environment{MostMilliCPU: 8000, MostMilliGPU: 4000, Workload: map[placement.Request]int{request: 1}})
	for _, name := range []string{"best-fit", "dot-product", "gpu-packing", "gpu-clustering"} {
		scorer, err := placement.Registry()[name](ctx, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		score := func(pods ...*v1.Pod) int64 {
			info := framework.NewNodeInfo(pods...)
			info.SetNode(st.MakeNode().Capacity(map[v1.ResourceName]string{"cpu": "8", "pods": "9", placement.ResourceGPU: "4"}).Obj())
			state := framework.NewCycleState()
			scorer.(fwk.PreScorePlugin).PreScore(ctx, state, pod, nil)
			value, _ := scorer.(fwk.ScorePlugin).Score(ctx, state, pod, info)
			return value
		}
		used := score(pod, pod)
		idle := score()
		if used <= idle {
			t.Errorf("%s scores a node in use %d, and an idle one %d", name, used, idle)
		}
	}
}
