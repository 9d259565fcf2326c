package feed

import (
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
	"github.com/preadmit/preadmit/pkg/podtemplate"
)

// daemonSets tells the ledger what pod each DaemonSet will get, and tells it
// again when a class or a LimitRange changes the answer.
type daemonSets struct {
	logger   klog.Logger
	ledger   *ledger.Ledger
	resolver podtemplate.Resolver

	// mu orders the work of four informers' handlers.
	mu    sync.Mutex
	known map[types.UID]*knownDaemonSet
}

type knownDaemonSet struct {
	set   *appsv1.DaemonSet
	since time.Time
	// pod is what the ledger was last told, or nil.
	pod *v1.Pod
}

func newDaemonSets(logger klog.Logger, factory informers.SharedInformerFactory, l *ledger.Ledger) *daemonSets {
	return &daemonSets{
		logger: logger,
		ledger: l,
		known:  map[types.UID]*knownDaemonSet{},
		resolver: podtemplate.Resolver{
			LimitRanges:     factory.Core().V1().LimitRanges().Lister(),
			PriorityClasses: factory.Scheduling().V1().PriorityClasses().Lister(),
			RuntimeClasses:  factory.Node().V1().RuntimeClasses().Lister(),
		},
	}
}

func (d *daemonSets) onDaemonSet(e event[*appsv1.DaemonSet]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	set := e.object
	switch {
	case e.gone || set.DeletionTimestamp != nil:
		delete(d.known, set.UID)
		d.ledger.ForgetDaemonSet(set.UID, e.now)
	case e.added || set.Generation != e.old.Generation:
		at := e.at(set.CreationTimestamp)
		d.known[set.UID] = &knownDaemonSet{set: set, since: at}
		d.resolve(d.known[set.UID], at)
	case !sameCounts(set, e.old) && d.known[set.UID] != nil:
		known := d.known[set.UID]
		known.set = set
		if known.pod != nil {
			d.ledger.SetDaemonSet(set, known.pod, e.now)
		}
	}
}

// sameCounts compares the part of the status that shows whether the controller can create its pods.
func sameCounts(a, b *appsv1.DaemonSet) bool {
	return a.Status.DesiredNumberScheduled == b.Status.DesiredNumberScheduled &&
		a.Status.CurrentNumberScheduled == b.Status.CurrentNumberScheduled
}

func (d *daemonSets) onLimitRange(e event[*v1.LimitRange]) {
	d.resolveAll(e.object.Namespace, e.at(e.object.CreationTimestamp))
}

// onClass takes a RuntimeClass or a PriorityClass.
func (d *daemonSets) onClass(e event[metav1.Object]) {
	d.resolveAll(metav1.NamespaceAll, e.at(e.object.GetCreationTimestamp()))
}

func (d *daemonSets) resolveAll(namespace string, at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, known := range d.known {
		if namespace == metav1.NamespaceAll || namespace == known.set.Namespace {
			d.resolve(known, at)
		}
	}
}

// resolve predicts the DaemonSet's pod, and tells the ledger if that has changed.
func (d *daemonSets) resolve(known *knownDaemonSet, at time.Time) {
	at = state.Latest(at, known.since)
	set := known.set
	pod, err := d.resolver.Resolve(set.Namespace, &set.Spec.Template)
	switch {
	case err != nil:
		d.logger.V(3).Info("Keeping no room for a DaemonSet whose pods cannot be created", "daemonSet", klog.KObj(set), "err", err)
		d.ledger.ForgetDaemonSet(set.UID, at)
	case !equality.Semantic.DeepEqual(pod, known.pod): // telling the ledger touches every node
		d.ledger.SetDaemonSet(set, pod, at)
	}
	known.pod = pod
}
