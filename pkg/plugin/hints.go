package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/preadmit/preadmit/pkg/admission"
)

// EventsToRegister lists what can free room. The end of a debt or a hold is no
// cluster event: the alarm covers those.
func (pl *kubeletAdmission) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}},
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.UpdatePodScaleDown}, QueueingHintFn: isSchedulableAfterPodScaleDown},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown}, QueueingHintFn: isSchedulableAfterPodScaleDown},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}, QueueingHintFn: pl.isSchedulableAfterNodeChange},
	}, nil
}

// isSchedulableAfterPodScaleDown also sees every status-only update, which the
// queue matches to any kind of update.
func isSchedulableAfterPodScaleDown(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	old, changed, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil || old == nil || changed == nil {
		return fwk.Queue, err
	}
	return queueIf(admission.NewPod(changed).CostsLessThan(admission.NewPod(old))), nil
}

func (pl *kubeletAdmission) isSchedulableAfterNodeChange(_ klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	_, node, err := schedutil.As[*v1.Node](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	empty := admission.NewNode(node, false)
	return queueIf(empty.Admit(pl.cost(pod), nil) == nil), nil
}

func queueIf(worthRetrying bool) fwk.QueueingHint {
	if worthRetrying {
		return fwk.Queue
	}
	return fwk.QueueSkip
}
