package replay

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/trace"
)

// kubeletRecording takes from the recorded verdicts the one thing that nothing
// else shows: the order within a kubelet's first batch. A pod that was preempted
// came early, and one that was rejected came late.
func kubeletRecording(t *trace.Trace) *kubelet.Recording {
	recording := &kubelet.Recording{Rank: map[types.NamespacedName]int{}, ReportedAt: map[types.UID]time.Duration{}}
	for _, step := range t.Steps {
		switch {
		case step.End != nil && step.End.Preempted():
			recording.Rank[step.End.Key()] = -1
		case step.End != nil && step.End.Rejected():
			recording.Rank[step.End.Key()] = +1
		}
	}
	return recording
}

// recordedTiming takes chance out of a recorded run, whose steps carry their own times.
func recordedTiming(timing trace.Timing) trace.Timing {
	timing.WatchLag = trace.Exactly(timing.WatchLag.Min)
	timing.StatusReport = trace.Exactly(timing.StatusReport.Min)
	return timing
}

func (c *Cluster) scheduleRecordedView(step trace.Step) {
	at := step.At
	if step.Bind.SeenUpTo != nil {
		at = min(at, *step.Bind.SeenUpTo)
	}
	c.Engine.At(time.Duration(at), func() { c.witness.SawRecorded(step.Bind.Key(), step.Bind.Node) })
}

func (c *Cluster) replayBinding(pod *v1.Pod, bind *trace.Bind) error {
	if bind.ReportedAt != nil {
		c.kubelets.Recording.ReportedAt[pod.UID] = time.Duration(*bind.ReportedAt)
	}
	return c.API.Bind(engine.KeyOf(pod), pod.UID, bind.Node)
}

// replayEnd stops a pod when it stopped in the recording. The kubelets' verdicts are computed, not replayed.
func (c *Cluster) replayEnd(pod *v1.Pod, end *trace.End) {
	if !end.Rejected() && !end.Preempted() {
		c.kubelets.End(pod, end.Phase)
	}
}
