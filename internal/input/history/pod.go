package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubeletevents "k8s.io/kubernetes/pkg/kubelet/events"

	"github.com/preadmit/preadmit/simulator/trace"
)

// span is one request.
type span struct {
	received, done time.Time
	origin         trace.Position
}

func (s span) happened() bool { return !s.done.IsZero() }

func (e *event) span() span { return span{e.Received, e.Done, e.origin} }

// podHistory is what the log shows of one pod. Events are logged as they
// complete, so a pod's binding can come before its creation.
type podHistory struct {
	pod      *v1.Pod // as created, or else as first seen; nil if only its binding was
	creation span
	binding  span
	node     string
	// attempts are its scheduler's writes: status patches and the binding.
	attempts []span

	// answered is the kubelet's first write, and reported its first with resources.
	answered, reported, running time.Time
	ending                      span
	end                         trace.End

	resizes   []resize
	deletions []deletion
}

type resize struct {
	span
	spec *v1.PodSpec
}

type deletion struct {
	span
	grace *int64
	// byScheduler is preemption. byController is the pod's owner or the garbage collector.
	byScheduler, byController bool
}

func (im *Importer) history(name types.NamespacedName, uid types.UID) *podHistory {
	h := im.pods[uid]
	if uid == "" {
		h = im.podByName[name]
	}
	if h == nil {
		h = &podHistory{}
		im.podOrder = append(im.podOrder, h)
		im.podByName[name] = h
		if uid != "" {
			im.pods[uid] = h
		}
	}
	return h
}

func (e *event) name() types.NamespacedName {
	return types.NamespacedName{Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}
}

func (im *Importer) addBinding(e *event) error {
	var binding v1.Binding
	if err := decodeBody("requestObject", e.Request, &binding); err != nil {
		return err
	}
	h := im.history(types.NamespacedName{Namespace: e.ObjectRef.Namespace, Name: binding.Name}, binding.UID)
	h.binding, h.node = e.span(), binding.Target.Name
	h.attempts = append(h.attempts, e.span())
	return nil
}

func (im *Importer) addPodWrite(e *event) error {
	var meta metav1.TypeMeta
	if err := decodeBody("responseObject", e.Response, &meta); err != nil {
		return err
	}
	if meta.Kind != "Pod" {
		if h := im.podByName[e.name()]; h != nil && (e.Verb == "delete" || e.ObjectRef.Subresource == "eviction") {
			h.addDeletion(e, nil)
		}
		return nil
	}
	pod := &v1.Pod{}
	if err := decodeBody("responseObject", e.Response, pod); err != nil {
		return err
	}
	h := im.history(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.UID)
	switch sub := e.ObjectRef.Subresource; {
	case e.creates():
		h.creation, h.pod = e.span(), nil
	case e.Verb == "delete":
		h.addDeletion(e, cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(0))))
	case sub == "resize":
		h.resizes = append(h.resizes, resize{e.span(), &pod.Spec})
	case sub == "status" && pod.Spec.NodeName == "":
		h.attempts = append(h.attempts, e.span())
	case sub == "status" && e.from("kubelet"):
		h.addStatus(e, &pod.Status)
	}
	if h.pod == nil {
		h.pod = pod.DeepCopy()
		h.pod.Status, h.pod.DeletionTimestamp, h.pod.DeletionGracePeriodSeconds = v1.PodStatus{}, nil, nil
		if err := trace.Prepare(h.pod); err != nil {
			return fmt.Errorf("responseObject: %w", err)
		}
	}
	return nil
}

func (h *podHistory) addDeletion(e *event, grace *int64) {
	if !e.from("kubelet") { // that only confirms an earlier one
		h.deletions = append(h.deletions, deletion{e.span(), grace, e.from("scheduler"), e.from("controller")})
	}
}

func (h *podHistory) addStatus(e *event, status *v1.PodStatus) {
	first := func(t *time.Time, now bool) {
		if now && t.IsZero() {
			*t = e.Done
		}
	}
	first(&h.answered, true)
	first(&h.reported, status.AllocatedResources != nil)
	first(&h.running, status.Phase == v1.PodRunning)
	if !podutil.IsPodPhaseTerminal(status.Phase) || h.ending.happened() {
		return
	}
	h.ending, h.end = e.span(), trace.End{Phase: status.Phase, Reason: status.Reason, Message: status.Message}
	// A victim whose containers exit cleanly ends as Succeeded, with no reason.
	if _, c := podutil.GetPodCondition(status, v1.DisruptionTarget); c != nil &&
		c.Reason == v1.PodReasonTerminationByKubelet && strings.Contains(c.Message, "critical pod") {
		h.end.Reason = kubeletevents.PreemptContainer
	}
}

func (h *podHistory) nodeName() string { return cmp.Or(h.node, h.pod.Spec.NodeName) }
