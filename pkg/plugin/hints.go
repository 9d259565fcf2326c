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
// cluster event, nor is every change to a kubelet: the alarm covers those.
func (pl *kubeletAdmission) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}},
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{
			Resource:   fwk.TargetPod,
			ActionType: fwk.UpdatePodScaleDown | fwk.UpdatePodLabel | fwk.UpdatePodToleration,
		}},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable},
			QueueingHintFn: pl.isSchedulableAfterNodeChange,
		},
	}, nil
}

// isSchedulableAfterNodeChange skips a node that is too small for the pod even when it is empty.
func (pl *kubeletAdmission) isSchedulableAfterNodeChange(_ klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	_, node, err := schedutil.As[*v1.Node](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	empty := admission.NewNode(node, false)
	if empty.Admit(pl.cost(pod), nil) != nil {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}
