package simulator_test

import (
	"context"
	"fmt"
	"log"

	"github.com/preadmit/preadmit/simulator"
)

func ExampleReplay() {
	t, err := simulator.Load(simulator.Sources{Names: []string{"rollout"}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulator.Replay(context.Background(), t, []simulator.Options{{Policy: simulator.Stock, Seed: 1}, {Policy: simulator.Plugin, Seed: 1}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range result.Runs {
		fmt.Println(run.Policy, "rejected", run.Rejected, "and ran", run.Running)
	}
	// Output:
	// stock rejected 4 and ran 50
	// plugin rejected 0 and ran 50
}
