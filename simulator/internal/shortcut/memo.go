package shortcut

import (
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// mostShapes bounds the memory: each takes 40 bytes for a node.
const mostShapes = 256

// memo is what is remembered of one shape.
type memo struct {
	verdicts []verdict
	// size is nil unless room.go can judge the shape.
	size     *amounts
	affinity nodeaffinity.RequiredNodeAffinity
	domains  map[reach]domainCount
	// preScored holds what the node-local scorers prepared. scorers is those that have something to say.
	preScored fwk.CycleState
	scorers   []scorer
}

// verdict is what the node-local plugins said of one shape on one generation of a node.
type verdict struct {
	generation int64
	status     *fwk.Status
	// roomScore is a weighted sum. objectScores have yet to be normalised.
	roomScore    int64
	objectScores [len(objectScorers)]int32
	suitability  suitability
	// barred says that the Node itself failed, whatever is on it. fits says that room.go has passed it.
	barred, fits, hasObjectScores, hasRoomScore bool
}

// suitability is what a Node is to a shape, as spread constraints ask.
type suitability uint8

const (
	matchesAffinity suitability = 1 << iota
	isTolerated
)

func (v *verdict) suits(wanted suitability) bool { return v.suitability&wanted == wanted }

// shapeOf is all that node-local plugins read of a pod that waits for a node.
func shapeOf(pod *v1.Pod) string {
	spec := &pod.Spec
	shape := v1.PodSpec{
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, HostNetwork: spec.HostNetwork, Overhead: spec.Overhead, Resources: spec.Resources,
		InitContainers: containerShapes(spec.InitContainers), Containers: containerShapes(spec.Containers),
	}
	if spec.Affinity != nil {
		shape.Affinity = &v1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := shape.Marshal() // it sorts maps, and cannot fail
	return string(encoded)
}

func containerShapes(containers []v1.Container) []v1.Container {
	shapes := make([]v1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		shapes[i].Resources.Requests, shapes[i].RestartPolicy = c.Resources.Requests, c.RestartPolicy
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				shapes[i].Ports = append(shapes[i].Ports, port)
			}
		}
	}
	return shapes
}

// recall finds the verdicts on pods of this one's shape.
func (y *cycle) recall() {
	if !y.hasFilters || y.pod.Spec.NodeName != "" {
		return
	}
	if id := apiserver.IDOf(&y.pod.Spec); id != y.lastSpec {
		y.lastSpec, y.lastShape = id, shapeOf(y.pod)
	}
	kept, _ := y.memos.Get(y.lastShape)
	if y.memo, _ = kept.(*memo); y.memo == nil {
		y.memo = &memo{size: sizeOf(y.pod), affinity: nodeaffinity.GetRequiredNodeAffinity(y.pod), domains: map[reach]domainCount{}}
		y.memos.Add(y.lastShape, y.memo)
	}
	y.memo.verdicts = grown(y.memo.verdicts, y.census.ids)
	y.objectFilters, y.roomFilters = y.active(y.onObject), y.active(y.onRoom)
	y.laterFilters = y.active(y.later) // spreading runs the others
}

// verdictOn returns one that is current as far as the Node goes.
func (y *cycle) verdictOn(n *node) *verdict {
	v := &y.memo.verdicts[n.id]
	if v.generation < n.objectSince {
		y.judgeAgain(v, n)
	}
	return v
}

// judgeAgain brings a verdict up to the node's generation.
func (y *cycle) judgeAgain(v *verdict, n *node) {
	if v.generation < n.objectSince {
		*v = verdict{status: runFilters(y.objectFilters, n), suitability: y.suitabilityOf(n.object)}
		v.barred = v.status != nil
	}
	v.generation, v.hasRoomScore, v.fits = n.generation, false, y.memo.size != nil && n.load.fits(y.memo.size)
	switch {
	case v.barred:
	case v.fits:
		v.status = nil
	default:
		v.status = runFilters(y.roomFilters, n)
	}
}

func (y *cycle) suitabilityOf(node *v1.Node) (s suitability) {
	if matches, _ := y.memo.affinity.Match(node); matches { // as upstream, a bad term matches nothing
		s |= matchesAffinity
	}
	const compares = false // the gate TaintTolerationComparisonOperators is off
	if _, found := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(y.ctx), node.Spec.Taints, y.pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), compares); !found {
		s |= isTolerated
	}
	return s
}
