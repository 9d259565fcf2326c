package simulator

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/replay"
	"github.com/preadmit/preadmit/simulator/trace"
)

// RecordedVerdicts returns what the recorded kubelets reported.
func RecordedVerdicts(t *trace.Trace) *Verdicts {
	verdicts := newVerdicts()
	nodes := map[types.NamespacedName]string{}
	for _, object := range t.Objects {
		if pod, ok := object.(*v1.Pod); ok {
			nodes[engine.KeyOf(pod)] = pod.Spec.NodeName
		}
	}
	for _, step := range replay.InOrder(t.Steps) {
		switch pod, _ := step.Apply.(*v1.Pod); {
		case pod != nil:
			nodes[engine.KeyOf(pod)] = pod.Spec.NodeName
		case step.Bind != nil:
			nodes[step.Bind.Key()] = step.Bind.Node
		case step.End != nil && step.End.Preempted():
			verdicts.KubeletPreempted++
		case step.End != nil && step.End.Rejected():
			key := step.End.Key()
			verdicts.add(Rejection{
				Pod: key.Name, Namespace: key.Namespace, Node: nodes[key],
				Reason: step.End.Reason, Message: step.End.Message, AtSeconds: seconds(time.Duration(step.At)),
			})
		}
	}
	return &verdicts
}
