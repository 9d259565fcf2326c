// This program adds a placement, and compares it with two that are built in.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/preadmit/preadmit/simulator/openb"
	"github.com/preadmit/preadmit/simulator/placement"
)

// keepWhole breaks into as few whole GPUs as it can, and then prefers the fuller node.
func keepWhole(env placement.Environment) placement.Rule {
	return placement.Rule{
		Score: func(pod placement.Request, node *placement.Node) int64 {
			score := int64(50 - 50*node.FreeMilliGPU()/env.MostMilliGPU)
			if pod.Shares() && node.FreeGPUs[node.TightestGPU(pod)] < placement.WholeGPU {
				score += 50
			}
			return score
		},
		// This is also the default. Any GPU with room will do.
		ChooseGPU: func(pod placement.Request, node *placement.Node) int { return node.TightestGPU(pod) },
	}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("want an openb node list and a pod list")
	}
	trace, err := openb.Load(os.Args[1], os.Args[2], os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	registry := placement.Registry()
	if err := registry.Register("keep-whole", placement.New("keep-whole", keepWhole)); err != nil {
		log.Fatal(err)
	}
	comparison, err := openb.Compare(context.Background(), trace, openb.Options{
		Registry:   registry,
		Placements: []string{"keep-whole", "best-fit", "fgd"},
		Seeds:      []int64{42, 43, 44},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(comparison)
}
