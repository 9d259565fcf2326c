package replay_test

import (
	"testing"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/placement"
)

func TestEveryPlacementDecidesAReplay(t *testing.T) {
	cluster := parse(t, node("a", ""), node("b", ""), deployment(2, "", "", podSpec("1", "")), at("10s", "apply: "+pod("whole-node", "4", "")))
	registry := placement.Registry()
	registry["mine"] = placement.New("mine", func(placement.Environment) placement.Rule {
		return placement.Rule{Score: func(_ placement.Request, n *placement.Node) int64 { return n.FreeMilliCPU / 40 }}
	})
	wantPending := map[string]int{"best-fit": 0, "dot-product": 0, "most-allocated": 0, "requested-to-capacity-ratio": 0, "least-allocated": 1, "mine": 1}
	for name := range registry {
		result, err := simulator.Replay(t.Context(), cluster, []simulator.Options{{Policy: simulator.Plugin, Seed: 1, Placement: name, Registry: registry}}, nil)
		if err != nil {
			t.Fatal(name, err)
		}
		if want, known := wantPending[name]; result.Runs[0].Running < 2 || known && result.Runs[0].Pending != want {
			t.Errorf("%s: got %+v", name, result.Runs[0])
		}
	}
}
