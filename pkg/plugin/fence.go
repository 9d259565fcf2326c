package plugin

// The ledger says which nodes need a fence around a preemptor's room, and this
// file puts the taint there. Our own scheduler sees it as a mere preference, so
// the preemptor needs no toleration, and nominations keep our other pods out.

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/preadmit/preadmit/internal/taints"
	"github.com/preadmit/preadmit/pkg/ledger"
)

const (
	// fenceInterval is how often fences are looked at while there are any, and fenceRetry how often after an error.
	fenceInterval = 100 * time.Millisecond
	fenceRetry    = 5 * time.Second
	// fenceTimeout is the longest that an eviction waits for its fence.
	fenceTimeout = 2 * time.Second

	unfenced = "Another scheduler's pod may take the room that this pod has preempted for. " +
		"Let the scheduler get and patch nodes, so that it can taint them for a moment, or run preadmit-gate"
)

type fences struct {
	ctx    context.Context
	clock  Clock
	ledger *ledger.Ledger
	keeper *taints.Keeper

	// syncing keeps an older answer of the ledger from being written after a newer.
	syncing   sync.Mutex
	scheduled atomic.Bool
}

func startFences(ctx context.Context, clock Clock, l *ledger.Ledger, handle fwk.Handle) (*fences, error) {
	client, err := ownClient(handle)
	if err != nil {
		return nil, err
	}
	f := &fences{ctx: ctx, clock: clock, ledger: l, keeper: taints.NewKeeper(taints.Fence(), client)}
	see := func(node any) {
		if f.keeper.See(node.(*v1.Node)) {
			f.syncAfter(fenceInterval)
		}
	}
	nodes := handle.SharedInformerFactory().Core().V1().Nodes().Informer()
	_, err = nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, node any) { see(node) }})
	return f, errors.Join(err, nodes.SetTransform(func(object any) (any, error) {
		if node, ok := object.(*v1.Node); ok {
			return taints.Soften(node), nil
		}
		return object, nil
	}))
}

// guardPreemption has each fence stand before its victim is evicted. No extension
// point comes between DefaultPreemption's choice and its evictions, but it lets
// the function that evicts be replaced.
func (pl *kubeletAdmission) guardPreemption() {
	profile, ok := pl.handle.(framework.Framework)
	if !ok {
		return
	}
	for _, other := range profile.EnqueueExtensions() {
		if stock, ok := other.(*defaultpreemption.DefaultPreemption); ok {
			evict := stock.Executor.PreemptPod
			stock.Executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *v1.Pod, plugin string) (bool, error) {
				// A gang, whose UID is no pod's, gets no fence.
				if preemptor.Type() == string(fwk.PodKeyType) {
					pl.ledger.Preempting(preemptor.UID(), victim, victim.Spec.NodeName, pl.clock.Now())
				}
				if err := pl.fences.sync(); apierrors.IsForbidden(err) {
					for _, pod := range preemptor.Pods() {
						pl.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "PreemptionNeedsGate", "Preempting", unfenced)
					}
				}
				return evict(ctx, c, preemptor, victim, plugin)
			}
		}
	}
}

func (f *fences) sync() error {
	ctx, cancel := context.WithTimeout(f.ctx, fenceTimeout)
	defer cancel()
	f.syncing.Lock()
	defer f.syncing.Unlock()
	wanted, mayChange := f.ledger.Fences(f.clock.Now())
	more, err := f.keeper.Sync(ctx, wanted, f.clock.Now())
	switch {
	case f.ctx.Err() != nil:
	case apierrors.IsForbidden(err) && len(wanted) > 0:
		klog.FromContext(ctx).Error(err, unfenced)
		f.ledger.DropFences()
	case err != nil:
		klog.FromContext(ctx).Error(err, "Could not change a node's taints; will try again")
		f.syncAfter(fenceRetry)
	case more || mayChange:
		f.syncAfter(fenceInterval)
	}
	return err
}

func (f *fences) syncAfter(delay time.Duration) {
	if f.scheduled.CompareAndSwap(false, true) {
		f.clock.AfterFunc(delay, func() {
			f.scheduled.Store(false)
			_ = f.sync() // it has logged the error
		})
	}
}
