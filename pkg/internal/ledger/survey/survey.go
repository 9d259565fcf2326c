// Package survey answers questions about a whole cluster at one moment: where
// else a pod could run, what would buy it a node, and which nodes must stay.
//
// It counts each node twice, as its kubelet does and as stock filters do. Room
// that only the stock filters see is phantom room. Nothing here changes anything.
package survey

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Node is one node at the survey's moment.
type Node struct {
	judge.Trial
	Pool state.Pool
	// Empty is its books with no pod.
	Empty admission.Node
	// LapsedUnseen is room that a rejection has shown to be taken, and that is due for a trial.
	LapsedUnseen []*admission.Pod
}

// Survey is every node at one moment. All its methods but Assume are safe for concurrent use.
type Survey struct {
	// nodes is in order of name.
	nodes         []Node
	startupTaints []string
	now           time.Time
}

// New returns a survey of nodes that are in order of name.
func New(nodes []Node, startupTaints []string, now time.Time) *Survey {
	return &Survey{nodes: nodes, startupTaints: startupTaints, now: now}
}

// Size returns the number of nodes.
func (s *Survey) Size() int { return len(s.nodes) }

// Clone returns a survey in which pods may be assumed.
func (s *Survey) Clone() *Survey { return New(slices.Clone(s.nodes), s.startupTaints, s.now) }

// Assume counts a pod on a node from now on, if the node is there.
func (s *Survey) Assume(p *Pod, nodeName string) {
	if n := s.find(nodeName); n != nil {
		n.Trial = n.With(s.candidateOf(p))
	}
}

// IsVacating reports whether a pod is being deleted on the node.
func (s *Survey) IsVacating(nodeName string) bool {
	n := s.find(nodeName)
	return n != nil && n.IsVacating()
}

func (s *Survey) find(name string) *Node {
	i, found := slices.BinarySearchFunc(s.nodes, name, func(n Node, name string) int { return strings.Compare(n.Node.Name, name) })
	if !found {
		return nil
	}
	return &s.nodes[i]
}

// Pod is an unbound pod, read once for many questions. It is immutable.
type Pod struct {
	candidate      *judge.Candidate
	placement      state.Placement
	ignoresCordons bool
}

// NewPod reads a pod. exempt says that no predicted debt counts against it.
func NewPod(pod *v1.Pod, exempt bool) *Pod {
	cordon := &v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}
	return &Pod{
		candidate:      judge.NewCandidate(pod, admission.NewPod(pod), exempt),
		placement:      state.PlacementOf(pod),
		ignoresCordons: corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, cordon, true),
	}
}

// Kind is equal for two pods that get the same answers.
func (p *Pod) Kind() string {
	c := p.candidate
	spec := &p.candidate.Pod.Spec
	constraints := v1.PodSpec{
		Priority:     spec.Priority,
		NodeSelector: spec.NodeSelector,
		Tolerations:  spec.Tolerations,
		Affinity:     spec.Affinity,
	}
	encoded, _ := constraints.Marshal() // it sorts maps, and cannot fail
	return fmt.Sprint(c.Controller, c.Cost.Shape(), c.Needs.Shape(), string(encoded))
}

// HasUnknownConstraints reports whether the pod's scheduler may rule out nodes for reasons that we do not work out.
func (p *Pod) HasUnknownConstraints() bool {
	spec := &p.candidate.Pod.Spec
	isHard := func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule }
	isClaim := func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }
	return len(fwk.GetPodAffinityTerms(spec.Affinity)) > 0 ||
		len(fwk.GetPodAntiAffinityTerms(spec.Affinity)) > 0 ||
		slices.ContainsFunc(spec.TopologySpreadConstraints, isHard) ||
		slices.ContainsFunc(spec.Volumes, isClaim)
}

// mayUse reports whether stock filters let the pod onto the node, room and other pods aside.
func (p *Pod) mayUse(n *Node) bool {
	return (!n.Node.Spec.Unschedulable || p.ignoresCordons) && p.placement.Allows(n.Node, nil)
}

// candidateOf returns the pod at the survey's moment. No hold counts against it,
// because holds end before an answer from here takes effect.
func (s *Survey) candidateOf(p *Pod) *judge.Candidate {
	c := p.candidate.WithoutHolds()
	c.Now = s.now
	c.Impatient = true
	return c
}
