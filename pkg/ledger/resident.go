package ledger

import (
	"strconv"

	v1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Resident is all that the ledger needs of a pod on a node, in about a tenth of
// the pod's own memory. It is immutable.
type Resident struct {
	uid                   types.UID
	namespace, name, node string
	generation            int64
	cost                  *admission.Pod
	created               int64 // in Unix seconds
	// admitted says that the kubelet has said yes, and restarts that the pod cannot finish by itself.
	admitted, running, restarts bool
	special                     *specialNeeds // nil for most pods

	staticPod             staticPodName // for a mirror pod
	controller, daemonSet types.UID
	// template is the generation of the DaemonSet's template that the pod was made from.
	template int64
}

type specialNeeds struct {
	capabilities []admission.Trait
	aligned      *admission.Aligned
}

// ResidentOf sums up a pod.
func ResidentOf(pod *v1.Pod) *Resident { return residentOf(pod, admission.NewPod(pod)) }

func residentOf(pod *v1.Pod, cost *admission.Pod) *Resident {
	r := &Resident{
		uid: pod.UID, namespace: pod.Namespace, name: pod.Name, node: pod.Spec.NodeName, generation: pod.Generation,
		cost: cost, staticPod: staticPodOf(pod), controller: controllerOf(pod), daemonSet: daemonSetOf(pod),
		created: pod.CreationTimestamp.Unix(), restarts: pod.Spec.RestartPolicy == v1.RestartPolicyAlways,
		admitted: pod.Status.StartTime != nil || pod.Status.Phase == v1.PodRunning, running: pod.Status.Phase == v1.PodRunning,
	}
	if cost != nil {
		if capabilities, aligned := admission.CapabilitiesOf(pod), admission.AlignedOf(pod); capabilities != nil || aligned != nil {
			r.special = &specialNeeds{capabilities, aligned}
		}
	}
	if r.daemonSet != "" {
		r.template, _ = strconv.ParseInt(pod.Labels[extensions.DaemonSetTemplateGenerationKey], 10, 64) // without one it is not current
	}
	return r
}

func (r *Resident) holder() string { return "pod " + r.namespace + "/" + r.name }

func (r *Resident) capabilities() []admission.Trait {
	if r.special == nil {
		return nil
	}
	return r.special.capabilities
}

func (r *Resident) aligned() *admission.Aligned {
	if r.special == nil {
		return nil
	}
	return r.special.aligned
}

func controllerOf(pod *v1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}
