// This program uses each name in the table of "Add a placement" in the manual of
// the last release. make test-api builds it.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/openb"
	"github.com/preadmit/preadmit/simulator/placement"
)

// A score plugin that is written without placement.New needs these.
var (
	_ placement.GPUChooser
	_ = placement.RequestOf
	_ = placement.NodeOf
	_ = placement.EnvironmentOf
)

func emptiest(placement.Environment) placement.Rule {
	return placement.Rule{
		Score: func(_ placement.Request, node *placement.Node) int64 { return int64(node.FreeMilliGPU()) },
	}
}

func main() {
	registry := placement.Registry()
	if err := registry.Register("emptiest", placement.New("emptiest", emptiest)); err != nil {
		log.Fatal(err)
	}
	_ = openb.Options{Registry: registry}

	trace, err := simulator.Load(simulator.Sources{Names: []string{"rollout"}})
	if err != nil {
		log.Fatal(err)
	}
	options := []simulator.Options{{Policy: simulator.Plugin, Seed: 1, Registry: registry}}
	result, err := simulator.Replay(context.Background(), trace, options, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Runs[0].Rejected)
}
