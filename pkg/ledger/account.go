package ledger

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// account is everything known of one node.
type account struct {
	// statement caches the last Draw. Any change to the account clears it.
	statement atomic.Pointer[Statement]
	revision  uint64

	name string
	node *v1.Node // nil while only the node's pods have been seen
	pool *pool
	// empty is the books of the node with no pods on it.
	empty admission.Node
	// runs is what its kubelet can run, and margin the room that is kept free, or nil.
	runs   *admission.Kubelet
	margin *admission.Pod
	// changedAt is when the node last changed in a way that may cure a rejection.
	changedAt   time.Time
	oldVersions []oldVersion

	// schedulableSince is when the node last became schedulable, or else was first seen.
	schedulableSince time.Time
	// joined is when it first did so, or else was first seen.
	joined          time.Time
	everSchedulable bool
	// presumed says that a binding has shown the node to be schedulable before the watch has.
	presumed bool
	// openedAt is when room last opened, which wakes every scheduler's parked pods.
	openedAt time.Time

	bound map[types.UID]*podEntry
	// versions finds a bound pod without reading it, which on a large cluster is a cache miss.
	versions map[*v1.Pod]*Resident
	reserved map[types.UID]*reservation
	// expected holds unbound pods that are meant for this node.
	expected map[types.UID]*podEntry

	daemonPods  map[types.UID]int       // by DaemonSet: bound or expected pods
	daemonDebts map[types.UID]time.Time // by DaemonSet: since when it has had no pod
	mirrors     map[staticPodName]*podEntry
	lostMirrors map[staticPodName]lostMirror
	// mirroredIn is the revision in which a mirror pod last appeared.
	mirroredIn uint64

	departures    []*departure
	earlyFailures []Failure
	lessons       lessons
	unseen        map[v1.ResourceName]*unseenDebt

	topology *admission.Topology
	// freed holds the pods that have left since that report.
	freed []*admission.Aligned
}

// SetNode records a new or changed node.
func (l *Ledger) SetNode(node *v1.Node, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(node.Name)
	old := a.node
	if old != nil && old.UID != node.UID {
		l.closeNode(a)
		old = nil
	}
	a.node = node
	if old != nil && sameForPlacement(old, node) {
		return
	}
	a.empty, a.runs, a.margin = l.kubelets.Books(node), l.kubelets.Kubelet(node), l.kubelets.margin(node)
	l.noteChange(a, old, at)
	schedulable := l.schedulable(node)
	if old == nil || (schedulable && !l.schedulable(old)) {
		a.schedulableSince, a.presumed = at, false
		if !a.everSchedulable {
			a.joined, a.everSchedulable = at, schedulable
		}
	}
	l.roomOpened(a, at)
	l.assignPool(a, at)
	for _, ds := range l.daemonSets {
		l.reconcileDaemonDebt(a, ds, at)
	}
	l.touch(a, at)
}

func (l *Ledger) noteChange(a *account, old *v1.Node, at time.Time) {
	l.wakeUnsupported(a, at)
	if old == nil {
		a.changedAt = at
		return
	}
	l.noteOldVersion(a, old, at)
	was, is := &old.Status.NodeInfo, &a.node.Status.NodeInfo
	// A kubelet that restarts may be not ready for a moment, which shows as a taint.
	restarted := was.BootID != is.BootID || was.KubeletVersion != is.KubeletVersion || !l.schedulable(old) && l.schedulable(a.node) && a.everSchedulable
	if restarted || !admission.SameKubelet(old, a.node) || !maps.Equal(old.Labels, a.node.Labels) ||
		!equality.Semantic.DeepEqual(old.Status.Allocatable, a.node.Status.Allocatable) {
		a.resetLessons(restarted, at)
	}
}

// ForgetNode records that a node was deleted.
func (l *Ledger) ForgetNode(name string, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a, ok := l.accounts[name]; ok {
		l.closeNode(a)
		l.touch(a, at)
	}
}

func (l *Ledger) closeNode(a *account) {
	l.leavePool(a)
	a.node, a.everSchedulable = nil, false
	clear(a.daemonDebts)
	clear(a.lostMirrors)
	a.oldVersions, a.departures, a.earlyFailures, a.lessons, a.unseen = nil, nil, nil, nil, nil
}

func (l *Ledger) account(name string) *account {
	a, ok := l.accounts[name]
	if !ok {
		a = &account{
			name:        name,
			bound:       map[types.UID]*podEntry{},
			versions:    map[*v1.Pod]*Resident{},
			reserved:    map[types.UID]*reservation{},
			expected:    map[types.UID]*podEntry{},
			daemonPods:  map[types.UID]int{},
			daemonDebts: map[types.UID]time.Time{},
			mirrors:     map[staticPodName]*podEntry{},
			lostMirrors: map[staticPodName]lostMirror{},
		}
		l.accounts[name] = a
	}
	return a
}

// touch ends every change to an account. It closes one that has nothing left.
func (l *Ledger) touch(a *account, at time.Time) {
	l.remember(a, nil)
	a.revision = l.advance(at)
	if a.node == nil && a.topology == nil && len(a.bound)+len(a.reserved)+len(a.expected) == 0 {
		delete(l.accounts, a.name)
		delete(l.unchecked, a)
	} else {
		l.unchecked.Insert(a)
	}
}

func (l *Ledger) schedulable(node *v1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return slices.Contains(l.args.StartupTaints, taint.Key)
	})
}

// sameForPlacement ignores heartbeats and the like, which are most node updates.
func sameForPlacement(a, b *v1.Node) bool {
	return a == b || (a.UID == b.UID &&
		a.Spec.Unschedulable == b.Spec.Unschedulable &&
		admission.SameKubelet(a, b) &&
		maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable))
}
