package state

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/admission"
)

// Resident is all that is needed of a pod on a node, in about a tenth of the
// pod's own memory. It is immutable.
type Resident struct {
	UID                              types.UID
	namespace, name, Node, Scheduler string
	generation                       int64
	Cost                             *admission.Pod
	// Created and LeavesBy are in Unix seconds. LeavesBy is zero unless the pod is being deleted.
	Created, LeavesBy int64
	// Admitted says that the kubelet has said yes, and Restarts that the pod cannot finish by itself.
	// A statement may hold an older Admitted and Running, and must not read them.
	Admitted, Running, Restarts bool
	// Preempted says that a scheduler is evicting the pod, and StandIn that the pod is our own.
	Preempted, StandIn bool
	Capabilities       []admission.Trait
	Aligned            *admission.Aligned

	// StaticPod is a mirror pod's namespace/name as in the manifest, without the node's suffix.
	StaticPod             string
	Controller, DaemonSet types.UID
	// template is the generation of the DaemonSet's template that the pod was made from.
	template int64
}

// ResidentOf sums up a pod. The cost may be nil for one that is not bound.
func ResidentOf(pod *v1.Pod, cost *admission.Pod) *Resident {
	r := &Resident{
		UID: pod.UID, namespace: pod.Namespace, name: pod.Name, Node: pod.Spec.NodeName, Scheduler: pod.Spec.SchedulerName,
		generation: pod.Generation, Cost: cost, Created: pod.CreationTimestamp.Unix(), Restarts: pod.Spec.RestartPolicy == v1.RestartPolicyAlways,
		Admitted: pod.Status.StartTime != nil || pod.Status.Phase == v1.PodRunning, Running: pod.Status.Phase == v1.PodRunning,
	}
	if pod.Spec.NodeName != "" {
		r.Capabilities, r.Aligned = admission.CapabilitiesOf(pod), admission.AlignedOf(pod)
	}
	r.StandIn = marks.IsStandIn(pod)
	if _, disruption := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget); disruption != nil {
		r.Preempted = disruption.Reason == v1.PodReasonPreemptionByScheduler
	}
	if pod.DeletionTimestamp != nil {
		r.LeavesBy = pod.DeletionTimestamp.Unix()
	}
	if kubetypes.IsMirrorPod(pod) {
		r.StaticPod = pod.Namespace + "/" + strings.TrimSuffix(pod.Name, "-"+strings.ToLower(pod.Spec.NodeName))
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if r.Controller = owner.UID; owner.Kind == "DaemonSet" {
			r.DaemonSet = owner.UID
			r.template, _ = strconv.ParseInt(pod.Labels[extensions.DaemonSetTemplateGenerationKey], 10, 64) // without one it is not current
		}
	}
	return r
}

func (r *Resident) String() string { return "pod " + r.namespace + "/" + r.name }
