package admission

import (
	"regexp"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// RejectionPrefix starts the status message of a pod that its kubelet rejected.
const RejectionPrefix = "Pod was rejected: "

// longestMessage bounds what is kept of a status message.
const longestMessage = 300

// Failure is what one rejection shows of its node. Anyone can have a pod of
// their own rejected, so it blames no wider a set of pods than the words prove.
type Failure struct {
	*Rejection
	Shows Finding
	// Trait picks out the pods that would fail alike.
	Trait Trait
	// Pod is the rejected pod's cost.
	Pod *Pod
	// spare is how many devices were free, where the message says that and not Used.
	spare int64
}

// Finding is a kind of thing that a rejection can show.
type Finding int

const (
	// OwnFault means that the pod itself is to blame, so only its replacements would fail.
	OwnFault Finding = iota
	// Usage means that the kubelet counts Used of Resource.
	Usage
	// Lack means that the node rejects the trait until something is mended.
	Lack
	// Crowding means that the node rejects the trait until another pod leaves.
	Crowding
	// Staleness means that the API shows the cause. Either the scheduler or the
	// kubelet was behind, or the pod was never checked.
	Staleness
)

var outOfPattern = regexp.MustCompile(`(?i)^(?:node\s+)?` + fitRule.Expression())

// ParseRejection reads a kubelet's reason, and its message without RejectionPrefix.
func ParseRejection(reason, message string) *Rejection {
	match := outOfPattern.FindStringSubmatch(message)
	if match == nil {
		message = strings.Clone(message[:min(len(message), longestMessage)])
		return &Rejection{Reason: reason, message: strings.ToValidUTF8(message, "")}
	}
	name := v1.ResourceName(match[1])
	return &Rejection{
		Reason:    reason,
		Resource:  name,
		Requested: number(match[2]),
		Used:      number(match[3]),
		Capacity:  number(match[4]),
		key:       keyOf(name),
	}
}

// number parses digits. If they overflow, it returns the largest int64.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// FailureOf returns nil unless a kubelet rejected the pod.
func FailureOf(pod *v1.Pod) *Failure {
	message, rejected := strings.CutPrefix(pod.Status.Message, RejectionPrefix)
	if !rejected || pod.Status.Phase != v1.PodFailed {
		return nil
	}
	needs := NeedsOf(pod)
	f := &Failure{Rejection: ParseRejection(pod.Status.Reason, message), Pod: NewPod(pod)}
	if f.Resource != "" {
		f.Shows = Usage
		f.Trait = needs.trait(TraitController)
		return f
	}
	f.Shows, f.Trait = blame(f.Reason, message, needs)
	if f.Shows == OwnFault || !needs.Has(f.Trait) {
		// The node is not to blame, but a controller would make the same pod again.
		f.Shows = OwnFault
		f.Trait = needs.trait(TraitController)
	}
	if match := tooFewPattern.FindStringSubmatch(message); match != nil {
		// The pod's earlier containers have taken their share already.
		name := v1.ResourceName(match[1])
		f.Shows = Usage
		f.Resource = name
		f.key = keyOf(name)
		f.Requested = needs.aligned.Total(name)
		f.spare = number(match[3]) + f.Requested - number(match[2])
	}
	return f
}

// UsedOf returns what the kubelet counts of the resource on a node with these books.
func (f *Failure) UsedOf(node *Node) int64 {
	if f.Reason == reasonUnexpected {
		return node.Allocatable(f.Resource) - max(f.spare, 0)
	}
	return min(f.Used, node.Allocatable(f.Resource))
}

// SawLess reports whether the kubelet's copy of its node had less allocatable than these books.
func (f *Failure) SawLess(node *Node) bool {
	return f.Shows == Usage && f.Reason != reasonUnexpected && f.Capacity < node.Allocatable(f.Resource)
}

// IsLate reports whether the rejection comes only after the pod was admitted.
func (r *Rejection) IsLate() bool { return r.Reason == reasonVolumeLimit }
