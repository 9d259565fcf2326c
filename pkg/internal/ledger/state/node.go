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

	// Kubelet is what the node can run.
	Kubelet *admission.Kubelet
	// Empty is its books with no pod.
	Empty admission.Node
	// OldVersions are its recent labels and taints, oldest first.
	OldVersions []OldVersion

	// Joined is when it first became schedulable, and SchedulableSince when it
	// last did. Until then, both are when it was first seen.
	Joined, SchedulableSince time.Time
	EverSchedulable          bool
	// presumed says that a binding has shown it to be schedulable before the watch has.
	presumed bool
	// ChangedAt is when the object last changed.
	ChangedAt time.Time
	// OpenedAt is when that last happened, or room was freed. Such events wake
	// every scheduler's unschedulable pods.
	OpenedAt time.Time
	// VacatedAt is when a pod that was being deleted last left.
	VacatedAt time.Time
	// PreemptedAt is when a scheduler last chose one of its pods as a victim.
	PreemptedAt time.Time

	// Bound has the pods that the watch shows on the node.
	Bound map[types.UID]*Pod
	// Reserved has our own pods that are in flight to it.
	Reserved map[types.UID]*Pod
	// Expected has the unbound pods that are meant for it: DaemonSet pods and nominated ones.
	Expected map[types.UID]*Pod
	// Roll and Books are caches of Bound: its pods as a list, and their sum. Books
	// is read without the lock, so a change replaces it.
	Roll  Roll
	Books *admission.Node

	// DaemonPods counts each DaemonSet's bound and expected pods.
	DaemonPods map[types.UID]int
	// DueSince is when the node lost a DaemonSet's pod, or changed so as to need
	// one. The entry goes when the next pod is bound.
	DueSince map[types.UID]time.Time
	// Mirrors and LostMirrors are keyed by the static pod's name.
	Mirrors     map[string]*Resident
	LostMirrors map[string]LostMirror

	// Topology is the last report of its NUMA zones, or nil.
	Topology *admission.Topology
	// Freed has the pods that have left since that report.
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

func (n *Node) snapshot() Before {
	return Before{Object: n.Object, Pool: n.Pool, EverSchedulable: n.EverSchedulable}
}

// SetNode records a new or changed node, and reports whether that matters for placement.
func (s *State) SetNode(object *v1.Node, at time.Time) (before Before, changed bool) {
	n := s.node(object.Name)
	before = n.snapshot()
	old := n.Object
	n.Object = object
	switch {
	case old == nil:
		s.Sorted = slices.Insert(s.Sorted, s.sortedIndexOf(n), n)
	case SameForPlacement(old, object):
		return before, false
	default:
		n.noteOldVersion(old, at)
		s.noteNewlyDue(n, old, at)
	}

	n.Kubelet = s.Kubelets.Kubelet(object)
	n.Empty = s.Kubelets.Books(object)
	n.recount()
	n.ChangedAt = at
	n.OpenedAt = at

	schedulable := s.Schedulable(object)
	if old == nil || schedulable && !s.Schedulable(old) {
		n.SchedulableSince = at
		n.presumed = false
		if !n.EverSchedulable {
			n.Joined = at
			n.EverSchedulable = schedulable
		}
	}
	s.setPool(n, s.poolOf(object), at)
	s.Touch(n)
	return before, true
}

// ForgetNode records that a node was deleted.
func (s *State) ForgetNode(n *Node, at time.Time) Before {
	before := n.snapshot()
	s.rememberStaticPods(n, at)
	s.setPool(n, Pool{}, at)
	i := s.sortedIndexOf(n)
	s.Sorted = slices.Delete(s.Sorted, i, i+1)
	n.Object = nil
	n.OldVersions = nil
	n.EverSchedulable = false
	clear(n.DueSince)
	clear(n.LostMirrors)
	s.Touch(n)
	return before
}

// PresumeSchedulable starts a node's debts early. If a scheduler binds a pod that
// the node's start-up taints would keep off, it has seen them go before we have.
// Only the first such binding counts.
func (s *State) PresumeSchedulable(nodeName string, pod *v1.Pod, now time.Time) {
	n := s.Present(nodeName)
	if n == nil || n.presumed || s.Schedulable(n.Object) || PlacementOf(pod).Allows(n.Object, nil) {
		return
	}
	n.presumed = true
	n.SchedulableSince = now
	if !n.EverSchedulable {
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

// node returns the record for a name, and makes one if there is none.
func (s *State) node(name string) *Node {
	if s.Nodes[name] == nil {
		s.Nodes[name] = &Node{
			Name:        name,
			Bound:       map[types.UID]*Pod{},
			Reserved:    map[types.UID]*Pod{},
			Expected:    map[types.UID]*Pod{},
			DaemonPods:  map[types.UID]int{},
			DueSince:    map[types.UID]time.Time{},
			Mirrors:     map[string]*Resident{},
			LostMirrors: map[string]LostMirror{},
		}
	}
	return s.Nodes[name]
}

func (s *State) sortedIndexOf(n *Node) int {
	i, _ := slices.BinarySearchFunc(s.Sorted, n, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return i
}

// recount adds up the bound pods again.
func (n *Node) recount() {
	n.Books = new(n.Empty)
	for i := range n.Roll {
		n.Books.AddBound(n.Roll[i].Resident.Cost)
	}
}

// noteOldVersion remembers the labels and taints that the kubelet may still go by,
// if the change was to one that its admission reads.
func (n *Node) noteOldVersion(old *v1.Node, at time.Time) {
	evicting := func(node *v1.Node) []v1.Taint {
		return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
	}
	if !maps.Equal(old.Labels, n.Object.Labels) || !equality.Semantic.DeepEqual(evicting(old), evicting(n.Object)) {
		kept := &v1.Node{Spec: v1.NodeSpec{Taints: old.Spec.Taints}}
		kept.Name = old.Name
		kept.Labels = old.Labels
		n.OldVersions = AppendBounded(n.OldVersions, OldVersion{Node: kept, Until: at}, mostOldVersions)
	}
}

// AppendBounded appends to a list of bounded length, and drops its oldest elements to make room.
func AppendBounded[T any](list []T, element T, most int) []T {
	excess := max(len(list)+1-most, 0)
	return append(list[excess:], element)
}

// Schedulable reports whether a node is neither cordoned nor starting.
func (s *State) Schedulable(node *v1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return taints.Matches(s.Args.StartupTaints, taint.Key)
	})
}

// SameForPlacement reports whether two versions of a node give the same verdicts.
// It ignores heartbeats and the like, which are most node updates.
func SameForPlacement(a, b *v1.Node) bool {
	if a == b {
		return true
	}
	return a.UID == b.UID &&
		a.Spec.Unschedulable == b.Spec.Unschedulable &&
		admission.SameKubelet(a, b) &&
		maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}
