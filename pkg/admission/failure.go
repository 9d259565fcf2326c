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
	// Trait is the pods that would fail alike.
	Trait Trait
	// Pod is the rejected pod's cost.
	Pod *Pod
	// spare is how many devices were free, where the message says that and not Used.
	spare int64
}

// Finding is a kind of thing that a rejection can show.
type Finding int

const (
	// OwnFault means that the pod says nothing of the node, and only its replacements would fail.
	OwnFault Finding = iota
	// Usage means that the kubelet counts Used of Resource.
	Usage
	// Lack means that the node rejects the trait until something is mended.
	Lack
	// Crowding means that it does so until another pod leaves.
	Crowding
	// Staleness means that the API shows the cause, so one side was behind or nobody looked.
	Staleness
)

var outOfPattern = regexp.MustCompile(`(?i)^(?:node\s+)?` + fitRule.Expression())

// ParseRejection reads a kubelet's reason, and its message without RejectionPrefix.
func ParseRejection(reason, message string) *Rejection {
	match := outOfPattern.FindStringSubmatch(message)
	if match == nil {
		return &Rejection{Reason: reason, message: strings.ToValidUTF8(message[:min(len(message), longestMessage)], "")}
	}
	name := v1.ResourceName(match[1])
	return &Rejection{Reason: reason, Resource: name, key: keyOf(name), Requested: number(match[2]), Used: number(match[3]), Capacity: number(match[4])}
}

// number takes digits, and gives the largest value for too many of them.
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
		f.Shows, f.Trait = Usage, needs.trait(TraitController)
		return f
	}
	if f.Shows, f.Trait = blame(f.Reason, message, needs); f.Shows == OwnFault || !needs.Has(f.Trait) {
		// The node is not to blame, but a controller would make the same pod again.
		f.Shows, f.Trait = OwnFault, needs.trait(TraitController)
	}
	if match := tooFewPattern.FindStringSubmatch(message); match != nil {
		// The pod's earlier containers have taken their share already.
		name := v1.ResourceName(match[1])
		f.Shows, f.Resource, f.key, f.Requested = Usage, name, keyOf(name), needs.aligned.Total(name)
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
