package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/result"
	"github.com/preadmit/preadmit/simulator/trace"
)

func newVerdicts() result.Verdicts {
	return result.Verdicts{RejectedByReason: map[string]int{}, Rejections: []result.Rejection{}}
}

func addTo(v *result.Verdicts, rejection result.Rejection) {
	if resource, ok := strings.CutPrefix(rejection.Reason, "OutOf"); ok {
		rejection.Resource = v1.ResourceName(resource)
	}
	v.Rejected++
	v.RejectedByReason[rejection.Reason]++
	v.Rejections = append(v.Rejections, rejection)
}

// RecordedVerdicts returns what the recorded kubelets reported.
func RecordedVerdicts(t *trace.Trace) *result.Verdicts {
	verdicts := newVerdicts()
	nodes := map[types.NamespacedName]string{}
	for _, object := range t.Objects {
		if pod, ok := object.(*v1.Pod); ok {
			nodes[engine.KeyOf(pod)] = pod.Spec.NodeName
		}
	}
	for _, step := range InOrder(t.Steps) {
		switch pod, _ := step.Apply.(*v1.Pod); {
		case pod != nil:
			nodes[engine.KeyOf(pod)] = pod.Spec.NodeName
		case step.Bind != nil:
			nodes[step.Bind.Key()] = step.Bind.Node
		case step.End != nil && step.End.Preempted():
			verdicts.KubeletPreempted++
		case step.End != nil && step.End.Rejected():
			key := step.End.Key()
			addTo(&verdicts, result.Rejection{
				Pod: key.Name, Namespace: key.Namespace, Node: nodes[key],
				Reason: step.End.Reason, Message: step.End.Message, AtSeconds: seconds(time.Duration(step.At)),
			})
		}
	}
	return &verdicts
}

// InOrder sorts steps by time.
func InOrder(steps []trace.Step) []trace.Step {
	return slices.SortedStableFunc(slices.Values(steps), func(a, b trace.Step) int { return cmp.Compare(a.At, b.At) })
}
