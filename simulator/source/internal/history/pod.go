package history

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubeletevents "k8s.io/kubernetes/pkg/kubelet/events"

	"github.com/preadmit/preadmit/simulator/source/scrub"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Pod is what is known of one pod.
type Pod struct {
	uid types.UID
	// pod is its earliest version, without status, or nil if only writes to it were seen.
	pod    *v1.Pod
	seenAt time.Time
	// phase is that of that version.
	phase      v1.PodPhase
	inSnapshot bool
	creation   Span
	binding    Span
	// storedAt is the best guess at a moment within binding.
	storedAt time.Time
	node     string
	// attempts are its scheduler's writes: status patches and the binding.
	attempts []Span

	// answered is the kubelet's first write, and reported its first with resources.
	answered, reported, running time.Time
	ending                      Span
	end                         trace.End

	resizes   []resize
	deletions []deletion
}

type resize struct {
	Span
	spec *v1.PodSpec
}

// Deleter is who deleted a pod.
type Deleter int

const (
	// Outsider is a user, a descheduler or a drain.
	Outsider Deleter = iota
	// Preemption is a scheduler.
	Preemption
	// Controller is the pod's owner or the garbage collector.
	Controller
)

type deletion struct {
	Span
	grace *int64
	by    Deleter
	// standing says that it was asked for before the history began.
	standing bool
}

// Pod returns the pod with this UID. If the UID is empty, it returns the latest pod with this name.
func (h *History) Pod(name types.NamespacedName, uid types.UID) *Pod {
	p := h.pods[uid]
	if named := h.podByName[name]; p == nil && named != nil && (uid == "" || named.uid == "") {
		p = named
	}
	if p == nil {
		p = &Pod{}
		h.podOrder = append(h.podOrder, p)
		h.podByName[name] = p
	}
	if uid != "" {
		p.uid = uid
		h.pods[uid] = p
	}
	return p
}

// See takes a version of a pod, and keeps the earliest.
func (h *History) See(pod *v1.Pod, at time.Time) (*Pod, error) {
	p := h.Pod(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.UID)
	if p.pod != nil && !at.Before(p.seenAt) {
		return p, nil
	}
	kept := scrub.Object(pod).(*v1.Pod)
	kept.Status = v1.PodStatus{}
	kept.DeletionTimestamp = nil
	kept.DeletionGracePeriodSeconds = nil
	p.pod = kept
	p.seenAt = at
	p.phase = pod.Status.Phase
	return p, h.prepare(kept)
}

// prepare defaults and validates a pod. The pods of one template share their memory and, where they can, one validation.
func (h *History) prepare(pod *v1.Pod) error {
	key := labels.Set(pod.Labels).String()
	if shared, ok := h.labels[key]; ok && maps.Equal(shared, pod.Labels) {
		pod.Labels = shared
	} else {
		h.labels[key] = pod.Labels
	}
	// These two differ between a DaemonSet's pods, and between mirror pods.
	node := pod.Spec.NodeName
	affinity := pod.Spec.Affinity
	pod.Spec.NodeName = ""
	pod.Spec.Affinity = nil
	encoded, _ := pod.Spec.Marshal() // it cannot fail
	first := h.specs[string(encoded)]
	if first == nil {
		pod.Spec = *pod.Spec.DeepCopy()
		h.specs[string(encoded)] = &pod.Spec
	} else {
		pod.Spec = *first
	}
	if first != nil && pod.Name != "" && reflect.DeepEqual(affinity, first.Affinity) {
		pod.Spec.NodeName = node
		_, err := trace.BehaviourOf(pod.Annotations)
		return err
	}
	pod.Spec.NodeName = node
	pod.Spec.Affinity = affinity
	return trace.Prepare(pod)
}

// Created records the pod's creation.
func (p *Pod) Created(span Span) { p.creation = span }

// Attempted records a scheduler's failed attempt.
func (p *Pod) Attempted(span Span) { p.attempts = append(p.attempts, span) }

// Bound records the pod's binding.
func (p *Pod) Bound(span Span, node string) {
	p.binding = span
	p.node = node
	p.attempts = append(p.attempts, span)
}

// Resized records a change to the pod's resources.
func (p *Pod) Resized(span Span, pod *v1.Pod) {
	p.resizes = append(p.resizes, resize{span, &scrub.Object(pod).(*v1.Pod).Spec})
}

// Deleted records a deletion. A nil grace is the pod's own.
func (p *Pod) Deleted(span Span, grace *int64, by Deleter) {
	p.deletions = append(p.deletions, deletion{Span: span, grace: grace, by: by})
}

// Reported records a status that the kubelet wrote, or the part of one that changed.
func (p *Pod) Reported(span Span, status *v1.PodStatus) {
	first := func(t *time.Time, now bool) {
		if now && (t.IsZero() || span.Done.Before(*t)) {
			*t = span.Done
		}
	}
	first(&p.answered, true)
	first(&p.reported, status.AllocatedResources != nil)
	first(&p.running, status.Phase == v1.PodRunning)
	if !podutil.IsPodPhaseTerminal(status.Phase) || p.ending.happened() && !span.Done.Before(p.ending.Done) {
		return
	}
	p.ending = span
	p.end = trace.End{Phase: status.Phase, Reason: status.Reason, Message: status.Message}
	// A victim whose containers exit cleanly ends as Succeeded, with no reason.
	if _, c := podutil.GetPodCondition(status, v1.DisruptionTarget); c != nil &&
		c.Reason == v1.PodReasonTerminationByKubelet && strings.Contains(c.Message, "critical pod") {
		p.end.Reason = kubeletevents.PreemptContainer
	}
}

func (p *Pod) sortWrites() {
	slices.SortStableFunc(p.attempts, func(a, b Span) int { return a.Received.Compare(b.Received) })
	slices.SortStableFunc(p.deletions, func(a, b deletion) int { return a.Done.Compare(b.Done) })
	// The earliest version that was seen may be from after the binding.
	if p.binding.happened() {
		p.pod.Spec.NodeName = ""
	}
}

func (p *Pod) nodeName() string { return cmp.Or(p.node, p.pod.Spec.NodeName) }
