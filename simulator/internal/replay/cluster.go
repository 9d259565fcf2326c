// Package replay wires the actors of one run together, and plays a trace's steps to them.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/autoscaler"
	"github.com/preadmit/preadmit/simulator/internal/controllers"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/journal"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/internal/scheduler"
	"github.com/preadmit/preadmit/simulator/result"
	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	// defaultOvertime follows the last step. It outlasts every default bound of the plugin.
	defaultOvertime = 5 * time.Minute
	// poolOvertime takes its place where an autoscaler needs time to scale down.
	poolOvertime = 30 * time.Minute
	// nodeAge is how long the nodes at the start of a trace have been up.
	nodeAge = 24 * time.Hour
)

// Options is simulator.Options, which describes each field.
type Options struct {
	Policy                               result.Policy
	Seed                                 int64
	PluginIn                             []string
	StockSchedulers                      bool
	Duration                             time.Duration
	Placement                            string
	Registry                             frameworkruntime.Registry
	Detail, StopOnRejection, NoShortcuts bool
}

// cluster is one run.
type cluster struct {
	Options
	trace      *trace.Trace
	timing     trace.Timing
	engine     *engine.Engine
	api        *apiserver.Server
	kubelets   *kubelet.Fleet
	schedulers []*scheduler.Scheduler
	// autoscaler is nil without pools.
	autoscaler *autoscaler.Autoscaler
	journal    *journal.Journal
}

// Once makes one run.
func Once(ctx context.Context, t *trace.Trace, options Options) (result.Run, error) {
	ctx, stop := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer stop()
	c := &cluster{Options: options, trace: t, timing: t.Timing.WithDefaults(), engine: engine.New(options.Seed)}
	c.api = apiserver.New(c.engine)
	c.api.Mutators, c.api.RequestDeadline = t.Webhooks, cmp.Or(time.Duration(t.RequestDeadline), trace.DefaultRequestDeadline)
	c.api.Plain = c.NoShortcuts
	c.journal = journal.New(c.engine, c.api, t, c.end())
	if c.journal.Run.Policy = c.Policy; c.Detail {
		c.journal.KeepDetail()
	}
	if start, _ := t.Rollout(); c.StopOnRejection {
		c.journal.StopFrom = new(time.Duration(start))
	}
	if err := c.start(ctx); err != nil {
		return result.Run{}, err
	}
	quiet, err := c.engine.Run(ctx, c.end())
	if err != nil {
		return result.Run{}, err
	}
	run := c.journal.Summarise(c.fitsSomewhere)
	run.Seed, run.Placement, run.CutOff = c.Seed, c.Placement, !quiet && c.Policy != result.Recorded
	if a := c.autoscaler; a != nil {
		run.Autoscaling = &result.Autoscaling{NodesAdded: a.Added, NodesRemoved: a.Removed, Stranded: len(a.Overlooked)}
	}
	return run, nil
}

func (c *cluster) start(ctx context.Context) error {
	kubelets := kubelet.Config{StaticPods: c.trace.StaticPods, Witness: c.journal, Plain: c.NoShortcuts}
	if c.Policy == result.Recorded {
		c.timing, kubelets.Recording = recordedTiming(c.timing), kubeletRecording(c.trace)
	}
	kubelets.Timing = c.timing

	// Pods need their classes and their kubelets, and a booting node its watchers.
	var later []trace.Step
	var standing []*v1.Pod
	for _, object := range c.trace.Objects {
		pod, isPod := object.(*v1.Pod)
		if isPod && pod.UID != "" {
			standing = append(standing, pod)
		} else if node, isNode := object.(*v1.Node); isPod || isNode && controllers.BootsItself(node) {
			later = append(later, trace.Step{Apply: object})
		} else if err := c.api.Apply(c.longStanding(object)); err != nil {
			return err
		}
	}
	if len(c.trace.Pools) > 0 && c.Policy != result.Recorded {
		c.autoscaler = autoscaler.New(autoscaler.Config{
			Engine: c.engine, API: c.api, Trace: c.trace,
			Register:    func(node *v1.Node) { c.engine.Fail(c.apply(node, trace.Step{})) },
			AddStanding: func(node *v1.Node) { c.engine.Fail(c.api.Apply(c.longStanding(node))) },
		})
	}
	c.kubelets = kubelet.Start(ctx, c.engine, c.api, kubelets)
	// Pods from a cluster are there before their controllers can miss them.
	for _, pod := range standing {
		if err := c.api.Apply(pod.DeepCopy()); err != nil {
			return &trace.Error{Cause: fmt.Errorf("pod %s: %w", engine.KeyOf(pod), err)}
		}
	}
	config := controllers.Config{Engine: c.engine, API: c.api, Timing: c.timing, Logger: klog.FromContext(ctx), Note: c.journal.Note}
	config.JobFailed = func() { c.journal.Run.FailedJobs++ }
	controllers.StartNodes(config)
	if c.Policy != result.Recorded {
		controllers.StartWorkloads(config)
		if err := c.startSchedulers(ctx); err != nil {
			return err
		}
	}
	if c.Policy == result.Gate {
		if err := c.startGate(ctx); err != nil {
			return err
		}
	}
	c.scheduleSteps(append(later, c.trace.Steps...))
	if c.autoscaler != nil {
		return c.autoscaler.Start(ctx, c.timing)
	}
	return nil
}

// longStanding returns a copy of an object that is there when the trace starts.
func (c *cluster) longStanding(object trace.Object) trace.Object {
	object = object.DeepCopyObject().(trace.Object)
	object.SetCreationTimestamp(metav1.Time{})
	if node, ok := object.(*v1.Node); ok {
		node.CreationTimestamp = metav1.NewTime(c.api.Now().Add(-nodeAge))
		setNodeLabels(node)
		if len(node.Status.Conditions) == 0 {
			node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
		}
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].LastTransitionTime = node.CreationTimestamp
		}
	}
	return object
}

func (c *cluster) end() time.Duration {
	var last trace.Duration
	for _, step := range c.trace.Steps {
		last = max(last, step.At)
	}
	overtime := defaultOvertime
	if len(c.trace.Pools) > 0 {
		overtime = poolOvertime
	}
	end := cmp.Or(c.Duration, time.Duration(c.trace.Duration), time.Duration(last)+overtime)
	if c.Policy == result.Recorded && c.trace.RecordedFor > 0 {
		// A verdict that came later is not in the recording to compare with.
		end = min(end, time.Duration(c.trace.RecordedFor))
	}
	return end
}

// fitsSomewhere asks stock filters and the kubelets, and not the plugin.
func (c *cluster) fitsSomewhere(pod *v1.Pod) bool {
	for _, s := range c.schedulers {
		if sketch := s.Sketch(pod.Spec.SchedulerName); sketch != nil {
			return sketch.FirstFit(pod, nil, func(node string) bool { return c.kubelets.WouldAdmit(pod, node) }) != ""
		}
	}
	return false
}
