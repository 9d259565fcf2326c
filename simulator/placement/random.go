package placement

import (
	"context"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
)

const randomName = "random"

// random draws its node in PreScore. Random scores would tie, and favour whatever breaks ties.
type random struct{ dice *rand.Rand }

func newRandom(ctx context.Context, _ runtime.Object, _ fwk.Handle) (fwk.Plugin, error) {
	return random{rand.New(rand.NewPCG(uint64(EnvironmentOf(ctx).Seed), 0))}, nil
}

func (random) Name() string                         { return randomName }
func (random) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (p random) PreScore(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	state.Write(randomName, remembered[*v1.Node]{nodes[p.dice.IntN(len(nodes))].Node()})
	return nil
}

func (random) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	drawn, status := recall[*v1.Node](state, randomName)
	if drawn == node.Node() {
		return fwk.MaxScore, nil
	}
	return 0, status
}

func (p random) ChooseGPU(r Request, n *Node) int {
	var roomy []int
	for i, free := range n.FreeGPUs {
		if free >= r.MilliPerGPU {
			roomy = append(roomy, i)
		}
	}
	return roomy[p.dice.IntN(len(roomy))]
}
