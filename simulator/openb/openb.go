// Package openb compares placements on Alibaba's GPU trace, by the method of Weng
// et al., "Beware of Fragmentation", USENIX ATC '23. docs/research/placements.md has the steps.
package openb

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/placement"
)

// FirstSeed is the first of the ten published seeds.
const FirstSeed = 42

// Options chooses what to compare.
type Options struct {
	// Placements are names in Registry, which defaults to placement.Registry().
	Placements []string
	Registry   frameworkruntime.Registry
	Seeds      []int64
	// KeepPods fills each Run's Pods.
	KeepPods bool
	// Progress, if not nil, is called after each run, from any goroutine.
	Progress func()
}

// Comparison has a Result for each placement.
type Comparison struct {
	Results []Result `json:"results"`
	Notes   []string `json:"notes,omitempty"`
}

// Result is one placement over all seeds.
type Result struct {
	Placement            string `json:"placement"`
	GPUAllocationPercent Spread `json:"gpuAllocationPercent"`
	Runs                 []Run  `json:"runs"`
	// Curve is the mean over the seeds.
	Curve []Point `json:"curve"`
}

// Spread is a mean and a sample standard deviation, which is 0 for one seed.
type Spread struct {
	Mean   float64 `json:"mean"`
	Stddev float64 `json:"stddev"`
}

// Point is how much of the cluster's GPUs was allocated once so much had been asked for.
type Point struct {
	ArrivedPercent   int     `json:"arrivedPercent"`
	AllocatedPercent float64 `json:"allocatedPercent"`
}

// Run is one placement under one seed.
type Run struct {
	Seed int64 `json:"seed"`
	// GPUAllocationPercent is the last point of its curve.
	GPUAllocationPercent float64 `json:"gpuAllocationPercent"`
	Placed               int     `json:"placed"`
	Dropped              int     `json:"dropped"`
	// Pods are in order of arrival.
	Pods []Outcome `json:"-"`

	curve []Point
}

// Outcome is where one pod went, and the cluster's state afterwards.
type Outcome struct {
	Pod
	// Node is empty if it fitted nowhere. Devices are indexes into the node's GPUs.
	Node                             string
	Devices                          []int
	ArrivedPercent, AllocatedPercent float64
}

// Compare runs each placement under each seed, on all cores.
func Compare(ctx context.Context, t *Trace, options Options) (*Comparison, error) {
	if options.Registry == nil {
		options.Registry = placement.Registry()
	}
	if len(options.Seeds) == 0 {
		options.Seeds = []int64{FirstSeed}
	}
	for _, name := range options.Placements {
		if options.Registry[name] == nil {
			return nil, document.Position{}.Errorf("no placement is called %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(options.Registry)), ", "))
		}
	}
	comparison := &Comparison{Results: make([]Result, len(options.Placements)), Notes: t.Notes}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range options.Placements {
		runs := make([]Run, len(options.Seeds))
		comparison.Results[i] = Result{Placement: name, Runs: runs}
		for j, seed := range options.Seeds {
			group.Go(func() (err error) {
				if runs[j], err = t.run(ctx, options.Registry[name], seed, options.KeepPods); err != nil {
					return fmt.Errorf("%s, seed %d: %w", name, seed, err)
				}
				if options.Progress != nil {
					options.Progress()
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range comparison.Results {
		comparison.Results[i].summarise()
	}
	return comparison, nil
}

func (r *Result) summarise() {
	var finals []float64
	byPercent := samples{}
	for _, run := range r.Runs {
		finals = append(finals, run.GPUAllocationPercent)
		for _, point := range run.curve {
			byPercent.add(point.ArrivedPercent, point.AllocatedPercent)
		}
	}
	r.Curve, r.GPUAllocationPercent.Mean = byPercent.curve(), stat.Mean(finals, nil)
	if len(finals) > 1 {
		r.GPUAllocationPercent.Stddev = stat.StdDev(finals, nil)
	}
}

// samples holds allocations by the whole percent of arrived demand.
type samples map[int][]float64

func (s samples) add(arrived int, allocated float64) { s[arrived] = append(s[arrived], allocated) }

func (s samples) curve() (points []Point) {
	for _, arrived := range slices.Sorted(maps.Keys(s)) {
		points = append(points, Point{arrived, stat.Mean(s[arrived], nil)})
	}
	return points
}
