package openb_test

import (
	"context"
	"fmt"
	"log"

	"github.com/preadmit/preadmit/simulator/openb"
	"github.com/preadmit/preadmit/simulator/placement"
)

func ExampleCompare() {
	t := &openb.Trace{
		Nodes: []placement.Node{{Name: "n", FreeMilliCPU: 8000, FreeMemoryBytes: 1 << 30, FreeGPUs: []int{1000, 1000}}},
		Pods:  []openb.Pod{{Request: placement.Request{MilliCPU: 1000, GPUs: 1, MilliPerGPU: 400}}},
	}
	comparison, err := openb.Compare(context.Background(), t, openb.Options{Placements: []string{"best-fit"}, Seeds: []int64{42}})
	if err != nil {
		log.Fatal(err)
	}
	// Two shares of 40% fit on each GPU.
	fmt.Println(comparison.Results[0].GPUAllocationPercent.Mean)
	// Output: 80
}
