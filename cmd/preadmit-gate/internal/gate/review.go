package gate

import (
	"context"
	"encoding/json"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/pkg/gate"
)

// livePods leaves out heaps of dead pods, as a scheduler does.
const livePods = "status.phase!=Succeeded,status.phase!=Failed"

func watchLivePods(factory informers.SharedInformerFactory) cache.SharedIndexInformer {
	return factory.InformerFor(&v1.Pod{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(o *metav1.ListOptions) { o.FieldSelector = livePods })
	})
}

func livePodsOn(ctx context.Context, client kubernetes.Interface, node string) (uids []types.UID, _ error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
	list, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode + "," + livePods})
	if err != nil {
		return nil, err
	}
	for _, pod := range list.Items {
		uids = append(uids, pod.UID)
	}
	return uids, nil
}

// answer is the outcome of one review. The zero value allows a write that needs no verdict.
type answer struct {
	gate.Verdict
	operation string
	denial    string
	// patch parks the pod.
	patch    []byte
	failOpen failOpen
}

func (s *server) review(ctx context.Context, request *admissionv1.AdmissionRequest) (a answer) {
	resource, dryRun := request.Resource.Resource+"/"+request.SubResource, ptr.Deref(request.DryRun, false)
	var binding v1.Binding
	var pod v1.Pod
	switch resource {
	case "pods/binding", "bindings/":
		if json.Unmarshal(request.Object.Raw, &binding) != nil {
			return answer{failOpen: badRequest}
		}
		if !dryRun {
			binding.Namespace = request.Namespace
			a = s.reviewBinding(ctx, &binding)
		} else if request.Namespace == s.namespace && binding.Name == probePod {
			a.denial = probeReply(binding.Target.Name)
		}
	case "pods/", "pods/resize":
		if json.Unmarshal(request.Object.Raw, &pod) != nil {
			return answer{failOpen: badRequest}
		}
		if pod.Spec.NodeName == "" && request.Operation == admissionv1.Create {
			a = s.reviewUnboundPod(&pod)
		} else if !dryRun && pod.Spec.NodeName != "" && pod.UID != "" {
			a = s.reviewBoundPod(&pod, request.Operation)
		}
	}
	if a.Denied {
		a.denial = a.Refusal.Denial()
	}
	return a
}

func (s *server) reviewBinding(ctx context.Context, binding *v1.Binding) answer {
	a, node := answer{operation: "bind", failOpen: s.whyNotJudging()}, binding.Target.Name
	if a.failOpen == notSynced {
		return a
	}
	pod, known := s.gate.Unbound(binding.Namespace, binding.Name, binding.UID)
	if !known {
		// The scheduler's watch is ahead of ours.
		var err error
		if pod, err = s.client.CoreV1().Pods(binding.Namespace).Get(ctx, binding.Name, metav1.GetOptions{}); err != nil {
			a.failOpen = unknownPod
			return a
		}
	}
	if pod == nil || pod.Spec.NodeName != "" || binding.UID != "" && binding.UID != pod.UID {
		return a // the API server will refuse it
	}
	if _, err := s.nodes.Get(node); err != nil && a.failOpen == "" {
		a.failOpen = unknownNode
	}
	a.Verdict = s.gate.Bind(pod, node, a.failOpen == "", func() ([]types.UID, error) {
		// If the API server is slow, the denial stands. Running into the deadline would admit the pod.
		ctx, cancel := context.WithTimeout(ctx, gate.Deadline/4)
		defer cancel()
		return livePodsOn(ctx, s.client, node)
	})
	if !a.Denied {
		s.bookings.add(booking{pod.Namespace, pod.Name, pod.UID, node})
	}
	s.freshness.witness(witness{pod.Namespace, pod.Name, node, a.Refusal != nil || a.failOpen == unknownNode})
	if a.Refusal != nil && a.failOpen == "" {
		s.explain(pod, a.Verdict)
	}
	return a
}

// explain adds an event where the pod's scheduler will not tell the whole story.
func (s *server) explain(pod *v1.Pod, v gate.Verdict) {
	switch {
	case v.Audited:
		s.record(pod, v1.EventTypeWarning, "WouldDeny", "The gate only audits this binding, and would otherwise have denied it: "+v.Refusal.Detail())
	case v.LetThrough != "":
		s.record(pod, v1.EventTypeWarning, "LetThrough", "The gate allows this binding, because "+v.LetThrough.Meaning()+": "+v.Refusal.Detail())
	case v.Denials == gate.StuckAfter:
		s.record(pod, v1.EventTypeWarning, "RepeatedlyDenied", "Its scheduler keeps picking a node that would reject this pod: "+v.Refusal.Detail())
	}
}

// reviewUnboundPod answers the parking webhook, which alone sends such a pod.
func (s *server) reviewUnboundPod(pod *v1.Pod) answer {
	a := answer{operation: "park", failOpen: s.whyNotJudging()}
	if a.failOpen == "" && s.gate.Park(pod) {
		a.patch = parkingPatch(pod)
	}
	return a
}

func (s *server) reviewBoundPod(pod *v1.Pod, operation admissionv1.Operation) answer {
	a := answer{failOpen: s.whyNotJudging()}
	if operation == admissionv1.Create {
		a.operation, a.Verdict = "create", s.gate.Create(pod, a.failOpen == "")
		if a.Denied {
			s.freshness.witness(witness{node: pod.Spec.NodeName, suspect: true})
		}
	} else {
		a.operation, a.Verdict = "resize", s.gate.Resize(pod)
	}
	if a.failOpen != "" {
		a.After = nil // this gate may never see them land
	}
	return a
}
