package controllers

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Deschedule makes one pass of evictions.
func Deschedule(api *apiserver.Server, evict *trace.Evict) {
	selector, _ := labels.Parse(evict.Selector) // checked when the trace was read
	evicted := 0
	for _, pod := range api.Pods.List() {
		owner := metav1.GetControllerOfNoCopy(pod)
		spared := owner == nil || owner.Kind == "DaemonSet" || kubetypes.IsCriticalPod(pod) || pod.Status.Phase != v1.PodRunning || pod.DeletionTimestamp != nil
		chosen := cmp.Or(evict.Node, pod.Spec.NodeName) == pod.Spec.NodeName && cmp.Or(evict.Namespace, pod.Namespace) == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
		if chosen && !spared && (evict.Max == 0 || evicted < evict.Max) {
			api.DeletePod(pod, nil)
			evicted++
		}
	}
}
