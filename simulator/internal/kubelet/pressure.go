package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/record"
	nodeutil "k8s.io/component-helpers/node/util"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	evictionapi "k8s.io/kubernetes/pkg/kubelet/eviction/api"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/simulator/trace"
)

func (k *kubelet) eviction(attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	if len(k.pressure) == 0 || attrs.Operation == lifecycle.ResizeOperation {
		return admit()
	}
	if k.underPressure == nil {
		k.underPressure = evictionHandler(k.ctx, k.pressure)
	}
	verdict := k.underPressure.Admit(k.ctx, attrs)
	// Upstream lists the conditions in map order.
	if words, _, listed := strings.Cut(verdict.Message, "["); listed {
		verdict.Message = fmt.Sprintf("%s%v. ", words, k.pressure)
	}
	return verdict
}

func (k *kubelet) setPressure(has func(v1.NodeConditionType) bool) {
	k.pressure = slices.DeleteFunc(trace.Pressures(), func(c v1.NodeConditionType) bool { return !has(c) })
	k.underPressure = nil
}

func (k *kubelet) reportPressure() {
	pressure := k.pressure
	k.api.UpdateNode(k.node, func(node *v1.Node) {
		for _, kind := range trace.Pressures() {
			k.setCondition(node, kind, slices.Contains(pressure, kind), "")
		}
	})
}

// followConditions updates the kubelet's own state when a trace writes the node's conditions directly.
func (k *kubelet) followConditions(old, node *v1.Node) {
	if slices.ContainsFunc(trace.Pressures(), func(kind v1.NodeConditionType) bool { return shows(old, kind) != shows(node, kind) }) {
		k.setPressure(func(kind v1.NodeConditionType) bool { return shows(node, kind) })
	}
	if showsShutdown(old) != showsShutdown(node) {
		k.shuttingDown = showsShutdown(node)
	}
}

func shows(node *v1.Node, kind v1.NodeConditionType) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, kind)
	return condition != nil && condition.Status == v1.ConditionTrue
}

func (k *kubelet) unpublished(verdict lifecycle.PodAdmitResult) Excuse {
	published := k.api.Nodes.Current(k.node)
	if verdict.Reason == eviction.Reason && slices.ContainsFunc(k.pressure, func(kind v1.NodeConditionType) bool { return !shows(published, kind) }) {
		return UnpublishedPressure
	}
	return ""
}

// evictionHandler returns upstream's eviction manager, in a state where it has these conditions. Only its own
// loop can set them, so the loop runs on a starved machine until they are set.
func evictionHandler(ctx context.Context, conditions []v1.NodeConditionType) lifecycle.PodAdmitHandler {
	signals := map[v1.NodeConditionType]evictionapi.Signal{
		v1.NodeMemoryPressure: evictionapi.SignalMemoryAvailable,
		v1.NodeDiskPressure:   evictionapi.SignalNodeFsAvailable,
		v1.NodePIDPressure:    evictionapi.SignalPIDAvailable,
	}
	config := eviction.Config{PressureTransitionPeriod: time.Hour}
	for _, condition := range conditions {
		config.Thresholds = append(config.Thresholds, evictionapi.Threshold{
			Signal: signals[condition], Operator: evictionapi.OpLessThan, GracePeriod: time.Hour, // so it evicts nothing
			Value: evictionapi.ThresholdValue{Quantity: resource.NewQuantity(1, resource.DecimalSI)},
		})
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	machine := starvedMachine{make(chan struct{})}
	manager, handler := eviction.NewManager(machine, config, nil, machine, machine, &record.FakeRecorder{}, &v1.ObjectReference{}, clock.RealClock{}, false)
	manager.Start(ctx, machine, func() []*v1.Pod { return nil }, nil, 0)
	// When the loop looks at the machine a second time, it has acted on the first look.
	for range 2 {
		select {
		case <-machine.looked:
		case <-ctx.Done():
		}
	}
	return handler
}

// starvedMachine has no memory, disk or process IDs left.
type starvedMachine struct{ looked chan struct{} }

func (m starvedMachine) Get(ctx context.Context, _ bool) (*statsapi.Summary, error) {
	select {
	case m.looked <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	none := new(uint64(0))
	all := new(uint64(1))
	return &statsapi.Summary{Node: statsapi.NodeStats{
		Memory: &statsapi.MemoryStats{AvailableBytes: none, WorkingSetBytes: all},
		Fs:     &statsapi.FsStats{AvailableBytes: none, CapacityBytes: all},
		Rlimit: &statsapi.RlimitStats{MaxPID: new(int64(1)), NumOfRunningProcesses: new(int64(1))},
	}}, nil
}

func (m starvedMachine) GetCPUAndMemoryStats(ctx context.Context) (*statsapi.Summary, error) {
	return m.Get(ctx, false)
}

func (starvedMachine) HasDedicatedImageFs(context.Context) (bool, error)     { return false, nil }
func (starvedMachine) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }
func (starvedMachine) DeleteUnusedImages(context.Context) error              { return nil }
func (starvedMachine) DeleteAllUnusedContainers(context.Context) error       { return nil }
