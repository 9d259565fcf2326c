// Package feed keeps a ledger up to date from informers.
package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/internal/watches"
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
)

// Options configure a Feed. Only Clock is required.
type Options struct {
	Clock  clock.PassiveClock
	Logger klog.Logger
	// Config reaches NodeResourceTopology objects, which no clientset knows.
	Config *rest.Config
	// Changed follows each event, with no lock held.
	Changed func()
	// Rejected is told of each new rejection, and of the pod's scheduler.
	Rejected func(reason, scheduler string)
}

// Feed is a ledger's subscription to a cluster.
type Feed struct {
	ledger  *ledger.Ledger
	options Options
	synced  []cache.DoneChecker
	// ready says that every informer has synced, and the past failures are known.
	ready   atomic.Bool
	daemons *daemonSets
	started time.Time
	// versions are those of the kubelets so far.
	versions sets.Set[string]

	// past holds the listed failures until the nodes and live pods are known.
	mu   sync.Mutex
	past []learn.Failure
}

// New subscribes the ledger to informers that the caller then starts.
func New(factory informers.SharedInformerFactory, l *ledger.Ledger, options Options) (*Feed, error) {
	f := &Feed{ledger: l, options: options, started: options.Clock.Now(), versions: sets.New[string](), daemons: newDaemonSets(options.Logger, factory, l)}
	topologies, err := watches.Topologies(factory, options.Config)
	if err != nil {
		return nil, err
	}
	return f, errors.Join(
		watch(f, factory.Core().V1().Pods().Informer(), f.onPod),
		watch(f, factory.Core().V1().Nodes().Informer(), f.onNode),
		watch(f, factory.Apps().V1().DaemonSets().Informer(), f.daemons.onDaemonSet),
		watch(f, factory.Core().V1().LimitRanges().Informer(), f.daemons.onLimitRange),
		watch(f, factory.Node().V1().RuntimeClasses().Informer(), f.daemons.onClass),
		watch(f, factory.Scheduling().V1().PriorityClasses().Informer(), f.daemons.onClass),
		watch(f, topologies, f.onTopology),
		watches.FailedPods(factory).SetTransform(slimFailed),
		watch(f, watches.FailedPods(factory), f.onFailedPod),
	)
}

// WaitForSync blocks until the ledger has had every informer's first list. The
// scheduler waits for the informers, but not for handlers other than its own.
func (f *Feed) WaitForSync(ctx context.Context) error {
	if f.ready.Load() {
		return nil
	}
	for _, checker := range f.synced {
		select {
		case <-checker.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	f.recallFailures()
	return nil
}

// Synced reports whether WaitForSync would return at once.
func (f *Feed) Synced() bool {
	if f.ready.Load() {
		return true
	}
	synced := !slices.ContainsFunc(f.synced, func(checker cache.DoneChecker) bool { return !cache.IsDone(checker) })
	if synced {
		f.recallFailures()
	}
	return synced
}

// event is an addition (no old), an update, or a deletion (gone).
type event[T metav1.Object] struct {
	object, old T
	added, gone bool
	// listed marks an object that was there before the feed started.
	listed bool
	now    time.Time
}

// at dates the event. An object found at start-up is dated by its own timestamp.
func (e event[T]) at(timestamp metav1.Time) time.Time {
	if e.listed && timestamp.Time.Before(e.now) {
		return timestamp.Time
	}
	return e.now
}

func watch[T metav1.Object](f *Feed, informer cache.SharedIndexInformer, handle func(event[T])) error {
	send := func(e event[T]) {
		e.now = f.options.Clock.Now()
		handle(e)
		if f.options.Changed != nil {
			f.options.Changed()
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listed bool) {
			send(event[T]{object: object.(T), added: true, listed: listed})
		},
		UpdateFunc: func(oldObject, newObject any) {
			old, object := oldObject.(T), newObject.(T)
			if old.GetUID() == object.GetUID() {
				send(event[T]{object: object, old: old})
				return
			}
			// A relist shows a deletion and a creation under one name as an update.
			send(event[T]{object: old, gone: true})
			send(event[T]{object: object, added: true})
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(T); ok {
				send(event[T]{object: last, gone: true})
			}
		},
	})
	if err == nil {
		f.synced = append(f.synced, registration.HasSyncedChecker())
	}
	return err
}

func (f *Feed) onPod(e event[metav1.Object]) {
	at := e.at(e.object.GetCreationTimestamp())
	switch pod, whole := e.object.(*v1.Pod); {
	case e.gone && e.object.GetDeletionTimestamp() == nil && (!whole || !podutil.IsPodTerminal(pod)):
		f.ledger.LosePod(e.object.GetUID(), e.now)
	case e.gone || whole && podutil.IsPodTerminal(pod):
		f.ledger.ForgetPod(e.object.GetUID(), e.now)
	case whole:
		f.ledger.SetPod(pod, at)
	default:
		f.ledger.SetResident(e.object.(*BoundPod).resident, at)
	}
}

func (f *Feed) onNode(e event[*v1.Node]) {
	if e.gone {
		f.ledger.ForgetNode(e.object.Name, e.now)
		return
	}
	if version := e.object.Status.NodeInfo.KubeletVersion; !f.versions.Has(version) && !admission.IsVirtual(e.object) {
		if f.versions.Insert(version); admission.VersionWarning(version) != "" {
			f.options.Logger.Info("Warning: "+admission.VersionWarning(version), "node", e.object.Name)
		}
	}
	since := e.object.CreationTimestamp
	for _, condition := range e.object.Status.Conditions {
		if condition.Type == v1.NodeReady && since.Before(&condition.LastTransitionTime) {
			since = condition.LastTransitionTime
		}
	}
	f.ledger.SetNode(e.object, e.at(since))
}
