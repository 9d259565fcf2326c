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

// mostShapes is how many memos a profile keeps. Each takes 48 bytes for every node.
const mostShapes = 256

// memo is what the node-local plugins have said of one shape of pod, on each node.
type memo struct {
	// These are by nodeID.
	verdicts []verdict
	details  []detail
	// size is the shape's CPU and memory. It is nil if the arithmetic in room.go does not cover the shape.
	size     *amounts
	affinity nodeaffinity.RequiredNodeAffinity
	domains  map[reach]domainCount
	// preScored is the state that the node-local scorers' PreScore wrote. scorers are those that did not answer Skip.
	preScored fwk.CycleState
	scorers   []scorer
	// usualScores is the object scores of the first node that was scored. scoresVary says that some other node's differ.
	usualScores *objectScores
	scoresVary  bool
}

// verdict is what the node-local plugins said of one shape on one generation of a node.
type verdict struct {
	generation int64
	// roomScore is a weighted sum.
	roomScore   int64
	suitability suitability
	// passes is the verdict. barred says that the Node object failed a filter, whatever pods are on it. fits says
	// that the arithmetic in room.go found room.
	passes, barred, fits          bool
	hasObjectScores, hasRoomScore bool
}

// detail is the part of a verdict that few cycles read.
type detail struct {
	status *fwk.Status
	scores objectScores
}

// objectScores are the raw scores of the objectScorers, before they are normalised.
type objectScores [len(objectScorers)]int64

// suitability says whether a Node matches a shape's node affinity, and whether its taints are tolerated. Spread
// constraints ask both.
type suitability uint8

const (
	matchesAffinity suitability = 1 << iota
	isTolerated
)

// shapeOf is all that node-local plugins read of a pod that waits for a node.
func shapeOf(pod *v1.Pod) string {
	spec := &pod.Spec
	shape := v1.PodSpec{
		NodeSelector:   spec.NodeSelector,
		Tolerations:    spec.Tolerations,
		HostNetwork:    spec.HostNetwork,
		Overhead:       spec.Overhead,
		Resources:      spec.Resources,
		InitContainers: containerShapes(spec.InitContainers),
		Containers:     containerShapes(spec.Containers),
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
		shapes[i].Resources.Requests = c.Resources.Requests
		shapes[i].RestartPolicy = c.RestartPolicy
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				shapes[i].Ports = append(shapes[i].Ports, port)
			}
		}
	}
	return shapes
}

// recall sets the cycle's memo to that of the pod's shape, and makes one if there is none.
func (y *cycle) recall() {
	if !y.hasFilters || y.pod.Spec.NodeName != "" {
		return
	}
	if id := apiserver.IDOf(&y.pod.Spec); id != y.lastSpec || y.lastMemo == nil {
		shape := shapeOf(y.pod)
		kept, _ := y.memos.Get(shape)
		y.lastMemo, _ = kept.(*memo)
		if y.lastMemo == nil {
			y.lastMemo = &memo{size: sizeOf(y.pod), affinity: nodeaffinity.GetRequiredNodeAffinity(y.pod), domains: map[reach]domainCount{}}
			y.memos.Add(shape, y.lastMemo)
		}
		y.lastSpec = id
	}
	y.memo = y.lastMemo
	y.memo.verdicts = grown(y.memo.verdicts, len(y.census.nodes))
	y.memo.details = grown(y.memo.details, len(y.census.nodes))
}

// current returns the memo's verdict on a node, after judging the node again if it has changed.
func (y *cycle) current(id nodeID) *verdict {
	v := &y.memo.verdicts[id]
	if v.generation != y.census.generations[id] {
		y.judgeAgain(id)
	}
	return v
}

// judgeAgain updates the verdict on a node. It runs the object filters only if the Node itself has changed.
func (y *cycle) judgeAgain(id nodeID) {
	n := y.census.nodes[id]
	v := &y.memo.verdicts[id]
	d := &y.memo.details[id]
	if v.generation < n.objectSince {
		d.status = y.runAll(y.onObject, id)
		*v = verdict{barred: d.status != nil, suitability: y.suitabilityOf(n.object)}
	}
	v.generation = y.census.generations[id]
	v.hasRoomScore = false
	v.fits = y.memo.size != nil && n.load.fits(y.memo.size)
	v.passes = v.fits && !v.barred
	if !v.fits && !v.barred {
		d.status = y.runAll(y.onRoom, id)
		v.passes = d.status == nil
	}
}

func (y *cycle) suits(id nodeID, wanted suitability) bool {
	return y.current(id).suitability&wanted == wanted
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
