package state

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/internal/taints"
	"github.com/preadmit/preadmit/pkg/admission"
)

// mostOldVersions bounds what a node that keeps changing leaves behind.
const mostOldVersions = 4

// Node is everything known of one node.
type Node struct {
	Name   string
	Object *v1.Node // nil while only the node's pods have been seen
	Pool   Pool
	// Revision is that of its last change. It may be read without a lock.
	Revision atomic.Uint64

	// Kubelet is what it can run. Empty is its books with no pod, and Books with the bound ones.
	Kubelet *admission.Kubelet
	Empty   admission.Node
	Books   *admission.Node
	// OldVersions are its recent labels and taints, oldest first.
	OldVersions []OldVersion

	// SchedulableSince is when it last became schedulable, and Joined when it
	// first did. Until then, both are when it was first seen.
	SchedulableSince, Joined time.Time
	EverSchedulable          bool
	// presumed says that a binding has shown it to be schedulable before the watch has.
	presumed bool
	// ChangedAt is when the object last changed, and OpenedAt when that happened
	// or room was freed. Such events wake every scheduler's unschedulable pods.
	ChangedAt, OpenedAt time.Time
	// VacatedAt is when a pod that was being deleted last left.
	VacatedAt time.Time
	// PreemptedAt is when a scheduler last chose one of its pods as a victim.
	PreemptedAt time.Time

	// Expected holds the unbound pods that are meant for it.
	Bound, Reserved, Expected map[types.UID]*Pod
	// Roll has the same pods as Bound, and Books is their sum.
	Roll Roll
	// DaemonPods counts each DaemonSet's bound and expected pods. DueSince is
	// when the node lost a bound one or changed so as to need one, until the next is bound.
	DaemonPods map[types.UID]int
	DueSince   map[types.UID]time.Time
	// Mirrors and LostMirrors are keyed by the static pod's name.
	Mirrors     map[string]*Resident
	LostMirrors map[string]LostMirror

	Topology *admission.Topology
	// Freed holds the pods that have left since that report.
	Freed []*admission.Aligned
}

// OldVersion is a node as it was until some time.
type OldVersion struct {
	*v1.Node
	Until time.Time
}

// Before is a node before a change. Its Object is nil if the node is new.
type Before struct {
	Object          *v1.Node
	Pool            Pool
	EverSchedulable bool
}

// SetNode records a new or changed node, and reports whether that matters for placement.
func (s *State) SetNode(object *v1.Node, at time.Time) (before Before, changed bool) {
	n := s.node(object.Name)
	old, before := n.Object, Before{n.Object, n.Pool, n.EverSchedulable}
	if n.Object = object; old == nil {
		s.Sorted = slices.Insert(s.Sorted, s.placeOf(n), n)
	} else if SameForPlacement(old, object) {
		return before, false
	} else {
		n.noteOldVersion(old, at)
		s.noteNewlyDue(n, old, at)
	}
	n.Empty, n.Kubelet, n.ChangedAt, n.OpenedAt = s.Kubelets.Books(object), s.Kubelets.Kubelet(object), at, at
	n.recount()
	if schedulable := s.Schedulable(object); old == nil || schedulable && !s.Schedulable(old) {
		n.SchedulableSince, n.presumed = at, false
		if !n.EverSchedulable {
			n.Joined, n.EverSchedulable = at, schedulable
		}
	}
	s.setPool(n, s.poolOf(object), at)
	s.Touch(n)
	return before, true
}

// ForgetNode records that a node was deleted.
func (s *State) ForgetNode(n *Node, at time.Time) Before {
	before := Before{n.Object, n.Pool, n.EverSchedulable}
	s.rememberStaticPods(n, at)
	s.setPool(n, Pool{}, at)
	i := s.placeOf(n)
	s.Sorted = slices.Delete(s.Sorted, i, i+1)
	n.Object, n.OldVersions, n.EverSchedulable = nil, nil, false
	clear(n.DueSince)
	clear(n.LostMirrors)
	s.Touch(n)
	return before
}

// PresumeSchedulable is for a scheduler that has seen a node's start-up taints
// go before we have, and binds this pod there. The node's debts run from now, once.
func (s *State) PresumeSchedulable(nodeName string, pod *v1.Pod, now time.Time) {
	n := s.Present(nodeName)
	if n == nil || n.presumed || s.Schedulable(n.Object) || PlacementOf(pod).Allows(n.Object, nil) {
		return
	}
	if n.presumed, n.SchedulableSince = true, now; !n.EverSchedulable {
		n.Joined = now
	}
	s.setPool(n, n.Pool, now)
	s.Touch(n)
}

// Present returns a node whose object has been seen, or nil.
func (s *State) Present(name string) *Node {
	if n := s.Nodes[name]; n != nil && n.Object != nil {
		return n
	}
	return nil
}

func (s *State) node(name string) *Node {
	if s.Nodes[name] == nil {
		s.Nodes[name] = &Node{
			Name: name, Bound: map[types.UID]*Pod{}, Reserved: map[types.UID]*Pod{}, Expected: map[types.UID]*Pod{},
			DaemonPods: map[types.UID]int{}, DueSince: map[types.UID]time.Time{},
			Mirrors: map[string]*Resident{}, LostMirrors: map[string]LostMirror{},
		}
	}
	return s.Nodes[name]
}

func (s *State) placeOf(n *Node) int {
	i, _ := slices.BinarySearchFunc(s.Sorted, n, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return i
}

// recount makes new books, since readers keep the old ones after the lock is released.
func (n *Node) recount() {
	n.Books = new(n.Empty)
	for i := range n.Roll {
		n.Books.AddBound(n.Roll[i].Resident.Cost)
	}
}

// noteOldVersion keeps only what a kubelet's admission reads.
func (n *Node) noteOldVersion(old *v1.Node, at time.Time) {
	evicting := func(node *v1.Node) []v1.Taint {
		return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
	}
	if !maps.Equal(old.Labels, n.Object.Labels) || !equality.Semantic.DeepEqual(evicting(old), evicting(n.Object)) {
		kept := &v1.Node{Spec: v1.NodeSpec{Taints: old.Spec.Taints}}
		kept.Name, kept.Labels = old.Name, old.Labels
		n.OldVersions = AppendBounded(n.OldVersions, OldVersion{kept, at}, mostOldVersions)
	}
}

// AppendBounded drops the oldest elements to make room.
func AppendBounded[T any](list []T, element T, most int) []T {
	return append(list[max(len(list)+1-most, 0):], element)
}

// Schedulable reports whether a node is neither cordoned nor starting.
func (s *State) Schedulable(node *v1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return taints.Matches(s.Args.StartupTaints, taint.Key)
	})
}

// SameForPlacement ignores heartbeats and the like, which are most node updates.
func SameForPlacement(a, b *v1.Node) bool {
	return a == b || a.UID == b.UID && a.Spec.Unschedulable == b.Spec.Unschedulable &&
		admission.SameKubelet(a, b) && maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}
