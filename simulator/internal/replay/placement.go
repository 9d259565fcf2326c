package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/simulator/placement"
	"github.com/preadmit/preadmit/simulator/trace"
)

// PlacementPlugin is a registry of the one that was chosen, or of none.
func (o Options) PlacementPlugin() (frameworkruntime.Registry, error) {
	if o.Placement == "" {
		return nil, nil
	}
	if o.Registry == nil {
		o.Registry = placement.Registry()
	}
	if o.Registry[o.Placement] == nil {
		return nil, fmt.Errorf("no placement is called %q; choose from %s", o.Placement, strings.Join(slices.Sorted(maps.Keys(o.Registry)), ", "))
	}
	return frameworkruntime.Registry{o.Placement: o.Registry[o.Placement]}, nil
}

// scoreOnlyWith leaves a profile's filters as they are.
func scoreOnlyWith(p *schedconfig.Plugins, name string) {
	var stock schedconfig.PluginSet
	for name := range plugins.NewInTreeRegistry() {
		stock.Disabled = append(stock.Disabled, schedconfig.Plugin{Name: name})
	}
	p.PreScore, p.Score = stock, stock
	p.MultiPoint.Enabled = append(p.MultiPoint.Enabled, schedconfig.Plugin{Name: name, Weight: 1})
}

func (c *cluster) withPlacementEnvironment(ctx context.Context) context.Context {
	if c.Placement == "" {
		return ctx
	}
	env := placement.Environment{Seed: c.Seed, Workload: map[placement.Request]int{}}
	measure := func(has v1.ResourceList) {
		env.MostMilliCPU = max(env.MostMilliCPU, has.Cpu().MilliValue())
		env.MostMilliGPU = max(env.MostMilliGPU, placement.WholeGPU*int(has.Name(placement.ResourceGPU, "").Value()))
	}
	for _, pool := range c.trace.Pools {
		measure(pool.Template.Allocatable)
	}
	for object := range c.trace.AllObjects() {
		if node, ok := object.(*v1.Node); ok {
			measure(node.Status.Allocatable)
		} else if pod := trace.SamplePod(object); pod != nil {
			env.Workload[placement.RequestOf(pod)] += trace.ReplicasOf(object)
		}
	}
	return placement.WithEnvironment(ctx, env)
}
