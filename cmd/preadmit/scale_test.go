package main_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/heap"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/source/generate"
	"github.com/preadmit/preadmit/simulator/trace"
)

// BenchmarkScale replays 500 nodes with 15,000 pods, and then ten times both.
func BenchmarkScale(b *testing.B) {
	for _, policy := range []simulator.Policy{simulator.Stock, simulator.Plugin, simulator.Gate} {
		atTwoSizes(b, string(policy), policy, generate.Trace)
	}
	atTwoSizes(b, "production", simulator.Plugin, generate.Production)
}

func atTwoSizes(b *testing.B, name string, policy simulator.Policy, mix func(generate.Size, int64) (*trace.Trace, error)) {
	b.Helper()
	var small time.Duration
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(name, "/", nodes), func(b *testing.B) {
			cluster, err := mix(generate.Size{Nodes: nodes, Pods: 30 * nodes}, 1)
			if err != nil {
				b.Fatal(err)
			}
			heap.PrepareFor(b.Context(), cluster) // as the command does
			for b.Loop() {
				result, err := simulator.Replay(b.Context(), cluster, []simulator.Options{{Policy: policy, Seed: 1}}, nil)
				if err != nil || result.Runs[0].Running != 30*nodes {
					b.Fatalf("not every pod runs: %v", err)
				}
			}
			each := b.Elapsed() / time.Duration(b.N)
			b.ReportMetric(float64(30*nodes)/each.Seconds(), "pods/s")
			if small > 0 {
				b.ReportMetric(float64(each)/float64(small), "times-as-long")
			}
			small = each
		})
	}
}
