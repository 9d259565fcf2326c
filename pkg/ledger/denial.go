package ledger

// A scheduler forgets that the gate denied a binding, and picks the same node
// again. So a pod's next attempt leaves out the nodes that it was denied.
//
// Bound: if that attempt fails, the pod is woken at once and may try them again.

import (
	"fmt"
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/pkg/admission"
)

// mostDenials bounds what is remembered of one pod.
const mostDenials = 16

// denialPattern finds a Denial in a pod's PodScheduled condition. Schedulers and
// gates of different releases meet, so it must not change.
var denialPattern = regexp.MustCompile(`preadmit keeps this pod off node (\S+):`)

// Denial is the refusal as the gate words it.
func (r *Refusal) Denial() string {
	return fmt.Sprintf("preadmit keeps this pod off node %s: %s", r.Node, r.Detail())
}

// deniedNodes returns the nodes of the pod's unbroken run of denials.
func (l *Ledger) deniedNodes(pod *v1.Pod) []string {
	var match []string
	if _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); scheduled != nil && scheduled.Reason == v1.PodReasonSchedulerError {
		match = denialPattern.FindStringSubmatch(scheduled.Message)
	}
	if match == nil || l.pods[pod.UID] == nil {
		delete(l.denials, pod.UID)
		return nil
	}
	nodes := l.denials[pod.UID]
	if !slices.Contains(nodes, match[1]) {
		nodes = append(slices.Clone(nodes[max(len(nodes)+1-mostDenials, 0):]), match[1])
		l.denials[pod.UID] = nodes
	}
	return nodes
}

func (s *Statement) refuseDenied(c *Candidate) *Refusal {
	if !slices.Contains(c.deniedOn, s.node.Name) {
		return nil
	}
	return &Refusal{Node: s.node.Name, Cause: Denied, Rejection: &admission.Rejection{Reason: "Denied"}, retryAt: c.now.Add(catchUpTime)}
}
