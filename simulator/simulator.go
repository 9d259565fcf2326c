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
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/placement"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Policy says who decides where pods go.
type Policy string

const (
	// Recorded replays the recorded bindings, and computes only the kubelets' verdicts.
	Recorded Policy = "recorded"
	// Stock replays only outside inputs. Controllers and stock schedulers decide again.
	Stock Policy = "stock"
	// Plugin is Stock with KubeletAdmission enabled.
	Plugin Policy = "plugin"
	// Gate is Plugin with the gate on every binding.
	Gate Policy = "gate"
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
	// NoShortcuts has upstream's own code choose every node and judge every
	// admission. The result is the same, and a large run is much slower.
	NoShortcuts bool
}

// PoliciesFor returns the policies that a trace can be replayed under.
func PoliciesFor(t *trace.Trace) []Policy {
	if slices.ContainsFunc(t.Steps, func(step trace.Step) bool { return step.Bind != nil || step.End != nil }) {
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
	result := newResult(t)
	result.Runs = make([]Run, len(options))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, o := range options {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			result.Runs[i], err = replayOnce(ctx, t, o)
			if err == nil && progress != nil {
				progress()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return result, nil
}

func (o Options) check(t *trace.Trace) error {
	switch {
	case o.Policy == Recorded && !slices.Contains(PoliciesFor(t), Recorded):
		return fmt.Errorf("policy %s needs a recording, and this trace holds no bindings; try %s or %s", Recorded, Stock, Plugin)
	case !slices.Contains(PoliciesFor(t), o.Policy):
		return fmt.Errorf("unknown policy %q; choose from %s, %s, %s and %s", o.Policy, Recorded, Stock, Plugin, Gate)
	case o.Duration < 0 || o.Duration > trace.MaxDuration:
		return fmt.Errorf("the duration must be between 0s and %v", trace.MaxDuration)
	}
	for _, name := range o.PluginIn {
		if used := replay.SchedulerNames(t); !slices.Contains(used, name) {
			return fmt.Errorf("no pod asks for a scheduler called %q; the trace uses %q", name, used)
		}
	}
	_, err := o.placementPlugin()
	return err
}

// placementPlugin is a registry of the one that was chosen, or of none.
func (o Options) placementPlugin() (frameworkruntime.Registry, error) {
	if o.Placement == "" {
		return nil, nil
	}
	if o.Registry == nil {
		o.Registry = placement.Registry()
	}
	factory, err := placement.Find(o.Registry, o.Placement)
	return frameworkruntime.Registry{o.Placement: factory}, err
}

func replayOnce(ctx context.Context, t *trace.Trace, o Options) (Run, error) {
	ctx, stop := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer stop()
	registry, _ := o.placementPlugin() // Replay has checked it
	c := replay.New(t, replay.Options{
		Recorded: o.Policy == Recorded, Plugin: o.Policy == Plugin || o.Policy == Gate && !o.StockSchedulers, Gate: o.Policy == Gate,
		DenyNodeName: o.DenyNodeName, NoShortcuts: o.NoShortcuts, Seed: o.Seed, PluginIn: o.PluginIn, Duration: o.Duration, Placement: o.Placement, Registry: registry,
	})
	j := newJournal(c, t, o)
	if err := c.Start(ctx, j); err != nil {
		return Run{}, err
	}
	quiet, err := c.Engine.Run(ctx, j.usage.end)
	if err != nil {
		return Run{}, err
	}
	j.run.CutOff = !quiet && !c.Recorded
	if o.KeepObjects {
		j.run.Objects = c.Objects()
	}
	return j.summarise(c), nil
}
