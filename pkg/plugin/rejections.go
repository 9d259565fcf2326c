package plugin

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const rejectionPrefix = "Pod was rejected: "

// reasonLabels bounds a label that comes from pods' status.
var reasonLabels = []string{
	"OutOfcpu", "OutOfmemory", "OutOfephemeral-storage", "OutOfpods", "OutOfOther", "NodePorts", "NodeAffinity", "TaintToleration",
	"Evicted", "SysctlForbidden", "PodOSNotSupported", "TopologyAffinityError", "UnexpectedAdmissionError", "NodeShutdown", "Other",
}

func reasonLabel(reason string) string {
	switch {
	case slices.Contains(reasonLabels, reason):
		return reason
	case strings.HasPrefix(reason, "OutOf"):
		return "OutOfOther"
	default:
		return "Other"
	}
}

// countRejections needs its own watch, because the scheduler's leaves out Failed pods.
func (p *process) countRejections(ctx context.Context, client kubernetes.Interface) error {
	// A counter that first appears at 1 shows no increase.
	for _, reason := range reasonLabels {
		p.metrics.rejections.WithLabelValues(reason, "plugin")
		p.metrics.rejections.WithLabelValues(reason, "other")
	}
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase=" + string(v1.PodFailed)
	})
	if err := informer.SetTransform(keepOnlyRejection); err != nil {
		return err
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(object any, listed bool) {
		pod := object.(*v1.Pod)
		if listed || pod.Status.Message != rejectionPrefix {
			return
		}
		placedBy := "other"
		if p.ledger.Owns(pod.Spec.SchedulerName) {
			placedBy = "plugin"
		}
		p.metrics.rejections.WithLabelValues(reasonLabel(pod.Status.Reason), placedBy).Inc()
	}})
	go informer.RunWithContext(ctx)
	return err
}

// keepOnlyRejection keeps a heap of dead pods from filling memory.
func keepOnlyRejection(object any) (any, error) {
	pod, ok := object.(*v1.Pod)
	if !ok {
		return object, nil
	}
	kept := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	if strings.HasPrefix(pod.Status.Message, rejectionPrefix) {
		kept.Spec.SchedulerName, kept.Status.Reason, kept.Status.Message = pod.Spec.SchedulerName, pod.Status.Reason, rejectionPrefix
	}
	return kept, nil
}
