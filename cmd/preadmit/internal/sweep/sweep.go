// Package sweep replays a trace under every combination of some settings, for many seeds.
package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// MaxRuns limits a sweep, over all its shards.
const MaxRuns = 1_000_000

// Axis is a setting and the values to try.
type Axis struct {
	Name   string
	Values []Value
}

// Value changes a clone of the trace, or the options of its run.
type Value struct {
	Label string
	// content is what the label stands for, where that is read from a file.
	content string
	apply   func(*trace.Trace, *simulator.Options) error
}

// Sweep is a trace and the settings to try. Its runs are numbered with the seed changing fastest, and then the last axis.
type Sweep struct {
	Trace    *trace.Trace
	Axes     []Axis
	Seeds    []int64
	Duration time.Duration
}

// Grid is what shards of one sweep have in common.
type Grid struct {
	// Fingerprint covers the trace, the settings and the program's version.
	Fingerprint string     `json:"fingerprint"`
	Axes        []GridAxis `json:"axes"`
	Seeds       int        `json:"seeds"`
}

// GridAxis is an Axis by its labels.
type GridAxis struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
}

// Sample is what is kept of one run.
type Sample struct {
	Rejected         int      `json:"rejected"`
	Running          int      `json:"running"`
	Pending          int      `json:"pending"`
	Finished         bool     `json:"finished"`
	RolloutSeconds   float64  `json:"rolloutSeconds"`
	PeakNodes        int      `json:"peakNodes"`
	NodeHours        float64  `json:"nodeHours"`
	Cost             *float64 `json:"cost,omitempty"`
	HeldBackMilliCPU int64    `json:"heldBackMilliCPU"`
	// BlockedBy leaves out pods, whose names differ from run to run.
	BlockedBy []simulator.Blocker `json:"blockedBy,omitempty"`
}

// Runs returns the number of runs, or some number above MaxRuns if there are too many.
func (g Grid) Runs() int {
	runs := min(g.Seeds, MaxRuns+1)
	for _, axis := range g.Axes {
		runs = min(runs*len(axis.Values), MaxRuns+1)
	}
	return runs
}

// choices returns the index of each axis's value in a cell.
func (g Grid) choices(cell int) []int {
	choices := make([]int, len(g.Axes))
	for i := len(choices) - 1; i >= 0; i-- {
		choices[i] = cell % len(g.Axes[i].Values)
		cell /= len(g.Axes[i].Values)
	}
	return choices
}

// Grid describes the sweep as one version of the program runs it.
func (s *Sweep) Grid(version string) (Grid, error) {
	g := Grid{Seeds: len(s.Seeds)}
	hash := sha256.New()
	t := whatif.Clone(s.Trace)
	t.Notes = nil
	t.Unmodelled = nil // they name files, which may lie elsewhere for each shard
	for document, err := range t.Documents() {
		if err != nil {
			return g, err
		}
		hash.Write(document)
	}
	for _, axis := range s.Axes {
		labels := GridAxis{Name: axis.Name}
		for _, value := range axis.Values {
			labels.Values = append(labels.Values, value.Label)
			hash.Write([]byte(value.content))
		}
		g.Axes = append(g.Axes, labels)
	}
	if g.Runs() > MaxRuns {
		return g, trace.Position{}.Errorf("a sweep may have %d runs at most", MaxRuns)
	}
	hash.Write(fmt.Append(nil, version, g.Axes, s.Seeds, s.Duration))
	g.Fingerprint = fmt.Sprintf("%x", hash.Sum(nil))
	return g, nil
}

// Run does one shard's runs, on all cores. progress is called after each, from any goroutine.
func (s *Sweep) Run(ctx context.Context, grid Grid, part Part, progress func()) (*Shard, error) {
	shard := &Shard{
		APIVersion: trace.APIVersion,
		Kind:       shardKind,
		Grid:       grid,
		Part:       part,
		Samples:    make([]Sample, part.Runs(grid)),
		Unmodelled: simulator.Unmodelled(s.Trace),
	}
	group, runs := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(shard.Samples) && runs.Err() == nil; i++ {
		group.Go(func() (err error) {
			shard.Samples[i], err = s.runOne(runs, grid, part.Index+i*part.Count, progress)
			return err
		})
	}
	return shard, cmp.Or(group.Wait(), ctx.Err())
}

func (s *Sweep) runOne(ctx context.Context, grid Grid, number int, progress func()) (Sample, error) {
	t := whatif.Clone(s.Trace)
	options := simulator.Options{Seed: s.Seeds[number%grid.Seeds], Duration: s.Duration}
	for i, choice := range grid.choices(number / grid.Seeds) {
		value := s.Axes[i].Values[choice]
		if err := value.apply(t, &options); err != nil {
			return Sample{}, trace.Position{}.Errorf("%s %s: %w", s.Axes[i].Name, value.Label, err)
		}
	}
	result, err := simulator.Replay(ctx, t, []simulator.Options{options}, progress)
	if err != nil {
		return Sample{}, err
	}
	r := result.Runs[0]
	return Sample{r.Rejected, r.Running, r.Pending, r.Finished, r.RolloutSeconds, r.PeakNodes, r.NodeHours, r.Cost, r.HeldBackMilliCPU,
		slices.DeleteFunc(r.BlockedBy, func(b simulator.Blocker) bool { return b.Kind == "Pod" })}, nil
}
