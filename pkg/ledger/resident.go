package ledger

import (
	"strconv"

	v1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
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

	staticPod staticPodName // for a mirror pod
	daemonSet types.UID
	// template is the generation of the DaemonSet's template that the pod was made from.
	template int64
}

// ResidentOf sums up a pod.
func ResidentOf(pod *v1.Pod) *Resident { return residentOf(pod, admission.NewPod(pod)) }

func residentOf(pod *v1.Pod, cost *admission.Pod) *Resident {
	r := &Resident{
		uid: pod.UID, namespace: pod.Namespace, name: pod.Name, node: pod.Spec.NodeName, generation: pod.Generation,
		cost: cost, staticPod: staticPodOf(pod), daemonSet: daemonSetOf(pod),
	}
	if r.daemonSet != "" {
		r.template, _ = strconv.ParseInt(pod.Labels[extensions.DaemonSetTemplateGenerationKey], 10, 64) // without one it is not current
	}
	return r
}

func (r *Resident) holder() string { return "pod " + r.namespace + "/" + r.name }
