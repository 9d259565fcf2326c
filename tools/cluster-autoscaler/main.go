// Command cluster-autoscaler runs Cluster Autoscaler's own loop, with its flags
// and its KWOK provider, for make test-autoscalers.
//
// Upstream's main imports k8s.io/autoscaler/cluster-autoscaler/apis, which not
// every module proxy serves. Only CapacityBuffers, CapacityQuotas and
// ProvisioningRequests need it, and all three are off by default. So this program
// builds on a copy of the module, in which the files of _without-apis replace those parts.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	_ "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/kwok"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/scaleupfailures"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/podlistprocessor"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates/emptycandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates/previouscandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot/predicate"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot/store"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/scheduling"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

func main() { klog.Exit(run(context.Background())) }

func run(ctx context.Context) error {
	var given flags.AutoscalingFlags
	given.AddFlags(pflag.CommandLine)
	pflag.Parse()
	settings, err := given.Options()
	if err != nil {
		return err
	}
	client := kubernetes.CreateKubeClient(settings.KubeClientOpts)
	factory := informers.NewSharedInformerFactory(client, 0)
	parts := coreoptions.AutoscalerOptions{AutoscalingOptions: settings, KubeClient: client, InformerFactory: factory}
	parts.Processors, parts.DeleteOptions = processors.DefaultProcessors(settings), options.NewNodeDeleteOptions(settings)
	parts.Processors.PodListProcessor = podlistprocessor.NewDefaultPodListProcessor(scheduling.ScheduleAnywhere)
	parts.ScaleUpOrchestrator, parts.ScaleUpFailuresRegistry = orchestrator.New(), scaleupfailures.NewRegistry()
	parts.DebuggingSnapshotter = debuggingsnapshot.NewDebuggingSnapshotter(false)
	if err := sortCandidates(ctx, &parts); err != nil {
		return err
	}
	autoscaler, failure := builder.NewAutoscaler(ctx, parts, factory)
	if failure != nil {
		return failure
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	if err := autoscaler.Start(); err != nil {
		return err
	}
	for range time.Tick(settings.ScanInterval) {
		fmt.Println("scanned:", autoscaler.RunOnce(ctx, time.Now()))
	}
	return nil
}

// sortCandidates puts empty nodes first, and then the last scan's candidates, as upstream's main does.
// Otherwise two nodes take turns at being unneeded, and neither is so for long enough to be removed.
func sortCandidates(ctx context.Context, parts *coreoptions.AutoscalerOptions) error {
	devices, volumes := parts.DynamicResourceAllocationEnabled, parts.CSINodeAwareSchedulingEnabled
	handle, err := framework.NewHandle(ctx, parts.InformerFactory, parts.SchedulerConfig, devices, volumes)
	if err != nil {
		return err
	}
	parts.FrameworkHandle = handle
	parts.ClusterSnapshot = predicate.NewPredicateSnapshot(store.NewDeltaSnapshotStore(), handle, devices, parts.PredicateParallelism, volumes, parts.SchedulerVerbosityOffset)
	empty := emptycandidates.NewEmptySortingProcessor(emptycandidates.NewNodeInfoGetter(parts.ClusterSnapshot), parts.DeleteOptions, rules.Default(parts.DeleteOptions))
	previous := previouscandidates.NewPreviousCandidates()
	parts.Processors.ScaleDownCandidatesNotifier.Register(previous)
	parts.Processors.ScaleDownNodeProcessor = scaledowncandidates.NewScaleDownCandidatesSortingProcessor([]scaledowncandidates.CandidatesComparer{empty, previous})
	return nil
}
