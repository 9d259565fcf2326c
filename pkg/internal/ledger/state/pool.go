package state

// Nodes of one pool are siblings: they tend to run the same static pods, and to
// have their kubelets configured alike.

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/internal/taints"
	"github.com/preadmit/preadmit/pkg/admission"
)

// mostMemories bounds how many pools' static pods are remembered.
const mostMemories = 256

// Pool names a set of siblings. The zero value is no pool.
type Pool = unique.Handle[PoolName]

// PoolName is a pool's label and its value. Label is empty for nodes that only look alike.
type PoolName struct{ Label, Value string }

// LostMirror is a deleted mirror pod, whose static pod runs on.
type LostMirror struct {
	Cost *admission.Pod
	At   time.Time
}

// poolMemory has the static pods of a pool's last deleted node.
type poolMemory struct {
	staticPods map[string]*admission.Pod
	at         time.Time
}

// poolOf goes by the first pool label that the node has, or else by its looks.
func (s *State) poolOf(node *v1.Node) Pool {
	if len(s.Args.PoolLabels) == 0 {
		return Pool{}
	}
	for _, label := range s.Args.PoolLabels {
		if value, ok := node.Labels[label]; ok {
			return unique.Make(PoolName{Label: label, Value: value})
		}
	}
	return unique.Make(PoolName{Value: s.looksOf(node)})
}

// looksOf is equal for nodes of the same roles, lasting taints, OS and size.
func (s *State) looksOf(node *v1.Node) string {
	var traits []string
	for label := range node.Labels {
		if strings.HasPrefix(label, "node-role.kubernetes.io/") {
			traits = append(traits, label)
		}
	}
	for _, taint := range node.Spec.Taints {
		if s.isLasting(taint) {
			traits = append(traits, taint.ToString())
		}
	}
	slices.Sort(traits)

	// Machines of one type differ by some kilobytes, so memory is rounded.
	const gibibyte = 1 << 30
	gibibytes := (node.Status.Allocatable.Memory().Value() + gibibyte/2) / gibibyte
	milliCPU := node.Status.Allocatable.Cpu().MilliValue()
	return fmt.Sprint(traits, node.Labels[v1.LabelOSStable], milliCPU, gibibytes)
}

// isLasting reports whether a taint says what a node is for, and not what state it is in.
func (s *State) isLasting(taint v1.Taint) bool {
	switch {
	case taint.Effect == v1.TaintEffectPreferNoSchedule:
		return false
	case strings.HasPrefix(taint.Key, "node.kubernetes.io/"), taint.Key == "ToBeDeletedByClusterAutoscaler":
		return false
	default:
		return !taints.Matches(s.Args.StartupTaints, taint.Key)
	}
}

// Members yields a pool's nodes by name.
func (s *State) Members(pool Pool) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		if pool == (Pool{}) {
			return
		}
		for _, n := range s.Sorted {
			if n.Pool == pool && !yield(n) {
				return
			}
		}
	}
}

func (s *State) setPool(n *Node, pool Pool, at time.Time) {
	if n.Pool != pool {
		s.touchNewMembers(n.Pool, at)
	}
	s.countMirrors(n.Pool, -len(n.Mirrors))
	n.Pool = pool
	s.countMirrors(n.Pool, +len(n.Mirrors))
	s.touchNewMembers(pool, at)
}

func (s *State) countMirrors(pool Pool, delta int) {
	s.mirrors[pool] += delta
	if s.mirrors[pool] == 0 {
		delete(s.mirrors, pool)
	}
}

// MayRunStaticPods is false if no node of the pool is known to run any, or to have
// done so. Most pools run none, and this spares them a look at every member.
func (s *State) MayRunStaticPods(pool Pool) bool {
	return s.mirrors[pool] > 0 || len(s.Remembered(pool)) > 0
}

// touchNewMembers touches the nodes that are so new that they may owe room for what their siblings run.
func (s *State) touchNewMembers(pool Pool, at time.Time) {
	newSince := at.Add(-max(s.Args.StaticPodDebtTimeout.Duration, s.Args.SettleTime.Duration))
	for member := range s.Members(pool) {
		if member.Joined.After(newSince) {
			s.Touch(member)
		}
	}
}

// Remembered returns the static pods that the pool's last deleted node ran, if it ran any.
func (s *State) Remembered(pool Pool) map[string]*admission.Pod { return s.memories[pool].staticPods }

// rememberStaticPods keeps what a deleted node ran, in case its pool scales up
// from zero later. The node's mirror pods may have gone just before it.
func (s *State) rememberStaticPods(n *Node, at time.Time) {
	ran := map[string]*admission.Pod{}
	for name, lost := range n.LostMirrors {
		if at.Sub(lost.At) < s.Args.StaticPodDebtTimeout.Duration {
			ran[name] = lost.Cost
		}
	}
	for name, mirror := range n.Mirrors {
		ran[name] = mirror.Cost
	}
	if len(ran) == 0 || n.Pool == (Pool{}) {
		return
	}
	s.memories[n.Pool] = poolMemory{staticPods: ran, at: at}
	if len(s.memories) > mostMemories {
		s.forgetOldestMemory(at)
	}
}

func (s *State) forgetOldestMemory(at time.Time) {
	pools := slices.Collect(maps.Keys(s.memories))
	oldest := slices.MinFunc(pools, func(a, b Pool) int { return s.memories[a].at.Compare(s.memories[b].at) })
	delete(s.memories, oldest)
	s.touchNewMembers(oldest, at)
}
