// Package simulator replays a trace against upstream's scheduler and upstream's
// kubelet admission, with no cluster.
//
// A run is single-threaded and repeatable: one trace, policy and seed give one
// result. Different runs share nothing, and may go in parallel.
package simulator

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/internal/journal"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/internal/survey"
	"github.com/preadmit/preadmit/simulator/placement"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Options chooses one run.
type Options struct {
	Policy Policy
	Seed   int64
	// PluginIn names the schedulers that get the plugin under Plugin and Gate. By
	// default they are those whose configuration enables it; failing that,
	// all but default-scheduler, or that one if it is alone.
	PluginIn []string
	// StockSchedulers leaves the plugin out under Gate.
	StockSchedulers bool
	// DenyNodeName is the gate's setting of that name.
	DenyNodeName bool
	// Duration, if set, takes the place of the trace's.
	Duration time.Duration
	// Placement, if set, is the one score plugin of every scheduler. It is a name
	// in Registry, which defaults to placement.Registry().
	Placement string
	Registry  frameworkruntime.Registry
	// Detail fills the Run's Detail.
	Detail bool
	// KeepObjects fills the Run's Objects.
	KeepObjects bool
	// StopOnRejection ends the run at the first one since the trace's Rollout started.
	StopOnRejection bool
	// NoShortcuts has upstream's own code choose every node. The result is the
	// same, and a large run is much slower.
	NoShortcuts bool
}

// PoliciesFor returns the policies that a trace can be replayed under.
func PoliciesFor(t *trace.Trace) []Policy {
	isRecorded := func(step trace.Step) bool { return step.Bind != nil || step.End != nil }
	if slices.ContainsFunc(t.Steps, isRecorded) {
		return []Policy{Recorded, Stock, Plugin, Gate}
	}
	return []Policy{Stock, Plugin, Gate}
}

// Replay runs a trace once for each of the options, on all cores, and returns
// the runs in that order. progress, if not nil, is called after each, from any
// goroutine. A fault in the trace or the options is a *trace.Error.
func Replay(ctx context.Context, t *trace.Trace, options []Options, progress func()) (*Result, error) {
	for _, o := range options {
		if err := o.check(t); err != nil {
			return nil, &trace.Error{Cause: err}
		}
	}

	runs := make([]Run, len(options))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, o := range options {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			run, err := replayOnce(ctx, t, o)
			if err != nil {
				return err
			}
			runs[i] = run
			if progress != nil {
				progress()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	result := &Result{
		APIVersion:  trace.APIVersion,
		Description: strings.TrimSpace(t.Description),
		Runs:        runs,
		Unmodelled:  Unmodelled(t),
		Notes:       slices.Clone(t.Notes),
	}
	if slices.Contains(PoliciesFor(t), Recorded) {
		result.Recording = RecordedVerdicts(t)
	}
	return result, nil
}

// Unmodelled returns what a replay of the trace leaves out, and that could change its result.
func Unmodelled(t *trace.Trace) []trace.Unmodelled { return survey.Of(t) }

// RecordedVerdicts returns what the recorded kubelets reported.
func RecordedVerdicts(t *trace.Trace) *Verdicts { return journal.RecordedVerdicts(t) }

// WorkloadName is the name that a Run gives to a controller, or to a namespace's bare pods.
func WorkloadName(object trace.Object) string { return journal.WorkloadName(object) }

func (o Options) check(t *trace.Trace) error {
	policies := PoliciesFor(t)
	switch {
	case o.Policy == Recorded && !slices.Contains(policies, Recorded):
		return fmt.Errorf("policy %s needs a recording, and this trace holds no bindings; try %s or %s", Recorded, Stock, Plugin)
	case !slices.Contains(policies, o.Policy):
		return fmt.Errorf("unknown policy %q; choose from %s, %s, %s and %s", o.Policy, Recorded, Stock, Plugin, Gate)
	case o.Duration < 0 || o.Duration > trace.MaxDuration:
		return fmt.Errorf("the duration must be between 0s and %v", trace.MaxDuration)
	}
	for _, name := range o.PluginIn {
		used := replay.SchedulerNames(t)
		if !slices.Contains(used, name) {
			return fmt.Errorf("no pod asks for a scheduler called %q; the trace uses %q", name, used)
		}
	}
	_, err := o.placementRegistry()
	return err
}

// placementRegistry returns a registry that holds only the chosen placement, or nil if none was chosen.
func (o Options) placementRegistry() (frameworkruntime.Registry, error) {
	if o.Placement == "" {
		return nil, nil
	}
	known := o.Registry
	if known == nil {
		known = placement.Registry()
	}
	factory, err := placement.Find(known, o.Placement)
	if err != nil {
		return nil, err
	}
	return frameworkruntime.Registry{o.Placement: factory}, nil
}

// replayOnce builds one cluster, runs it to its end, and returns the journal's figures.
func replayOnce(ctx context.Context, t *trace.Trace, o Options) (Run, error) {
	ctx, stop := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer stop()

	registry, err := o.placementRegistry()
	if err != nil {
		return Run{}, err
	}
	cluster := replay.New(t, replay.Options{
		Recorded:     o.Policy == Recorded,
		Plugin:       o.Policy == Plugin || (o.Policy == Gate && !o.StockSchedulers),
		Gate:         o.Policy == Gate,
		DenyNodeName: o.DenyNodeName,
		NoShortcuts:  o.NoShortcuts,
		Seed:         o.Seed,
		PluginIn:     o.PluginIn,
		Duration:     o.Duration,
		Placement:    o.Placement,
		Registry:     registry,
	})
	defer cluster.Close()
	witness := journal.New(cluster, t, journal.Options{Detail: o.Detail, StopOnRejection: o.StopOnRejection})
	if err := cluster.Start(ctx, witness); err != nil {
		return Run{}, err
	}
	quiet, err := cluster.Engine.Run(ctx, cluster.End())
	if err != nil {
		return Run{}, err
	}

	run := witness.Summarise()
	run.Policy = o.Policy
	run.Seed = o.Seed
	run.Placement = o.Placement
	run.CutOff = !quiet && !cluster.Recorded
	run.Violations = cluster.Violations()
	if o.KeepObjects {
		run.Objects = cluster.Objects()
	}
	return run, nil
}
