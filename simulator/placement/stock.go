package placement

// kube-scheduler's own strategies, weighing CPU, memory and GPUs alike.

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

type stockFactory func(context.Context, fwk.Handle) (fwk.Plugin, error)

func stockResources() (specs []schedconfig.ResourceSpec) {
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, ResourceGPU, ResourceMilliGPU} {
		specs = append(specs, schedconfig.ResourceSpec{Name: string(name), Weight: 1})
	}
	return specs
}

func fitStrategy(kind schedconfig.ScoringStrategyType) stockFactory {
	return func(ctx context.Context, handle fwk.Handle) (fwk.Plugin, error) {
		strategy := &schedconfig.ScoringStrategy{Type: kind, Resources: stockResources()}
		if kind == schedconfig.RequestedToCapacityRatio {
			strategy.RequestedToCapacityRatio = &schedconfig.RequestedToCapacityRatioParam{
				Shape: []schedconfig.UtilizationShapePoint{{Utilization: 0, Score: 0}, {Utilization: 100, Score: 10}},
			}
		}
		return noderesources.NewFit(ctx, &schedconfig.NodeResourcesFitArgs{ScoringStrategy: strategy}, handle, feature.Features{})
	}
}

func balancedAllocation(ctx context.Context, handle fwk.Handle) (fwk.Plugin, error) {
	return noderesources.NewBalancedAllocation(ctx, &schedconfig.NodeResourcesBalancedAllocationArgs{Resources: stockResources()}, handle, feature.Features{})
}

type scorer interface {
	fwk.PreScorePlugin
	fwk.ScorePlugin
}

// renamed is only the scoring half of a stock plugin, whose Filter runs already.
type renamed struct {
	scorer
	name string
}

func (r renamed) Name() string { return r.name }

func (build stockFactory) named(name string) frameworkruntime.PluginFactory {
	return func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		stock, err := build(ctx, handle)
		if err != nil {
			return nil, err
		}
		return renamed{stock.(scorer), name}, nil
	}
}
