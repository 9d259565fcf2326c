package audit

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/trace"
)

func (b *builder) addPods(paces map[string]*pace) {
	siblings := map[objectRef][]*podHistory{}
	for _, h := range b.podOrder {
		if workload, ok := b.workloadOf(h.pod); ok {
			siblings[workload] = append(siblings[workload], h)
		}
	}
	mirrored := sets.New[objectRef]()
	unmodelled := 0
	for _, h := range b.podOrder {
		if kubetypes.IsMirrorPod(h.pod) {
			if name := (objectRef{namespace: h.pod.Namespace, name: h.pod.Name}); !mirrored.Has(name) {
				mirrored.Insert(name)
				b.addStaticPod(h)
			}
			continue
		}
		workload, managed := b.workloadOf(h.pod)
		if !managed && metav1.GetControllerOf(h.pod) != nil {
			unmodelled++
		}
		b.addLife(h, managed, paces[h.pod.Spec.SchedulerName])
		b.addInterventions(h, workload, siblings[workload])
	}
	b.note(unmodelled, "pods belong to controllers that are not modelled or not in the log; they are created as recorded, and not replaced")
}

// workloadOf returns the workload that will make the pod again, if there is one.
func (b *builder) workloadOf(pod *v1.Pod) (objectRef, bool) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return objectRef{}, false
	}
	workload := objectRef{owner.Kind, pod.Namespace, owner.Name}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		workload.kind, workload.name = "Deployment", name
	}
	return workload, b.known[workload]
}

func (b *builder) addStaticPod(h *podHistory) {
	static := trace.StaticPodOf(h.pod)
	if registered, ok := b.registered[h.pod.Spec.NodeName]; ok && h.creation.happened() {
		static.MirrorAfter = trace.Exactly(max(h.creation.done.Sub(registered), 0))
	}
	b.trace.StaticPods = append(b.trace.StaticPods, static)
}

// addLife adds the pod's creation, binding and end.
func (b *builder) addLife(h *podHistory, managed bool, p *pace) {
	ref := h.ref()
	if !managed && !h.running.IsZero() && h.ending.happened() && len(h.deletions) == 0 && !h.end.Preempted() {
		metav1.SetMetaDataAnnotation(&h.pod.ObjectMeta, trace.AnnotationRunFor, max(h.ending.done.Sub(h.running), 0).String())
	}
	if !h.creation.happened() {
		b.older++
	}
	// Dating a creation by its start and the rest by their ends keeps each pod's steps in order.
	b.addStep(h.creation.received, h.creation.origin, trace.Step{Outcome: managed, Apply: h.pod})
	if h.binding.happened() && h.pod.Spec.NodeName == "" {
		bind := &trace.Bind{Ref: ref, Node: h.node, SeenUpTo: new(b.offset(p.seenUpTo(h)))}
		if !h.reported.IsZero() {
			bind.ReportedAt = new(b.offset(h.reported))
		}
		b.addStep(h.binding.done, h.binding.origin, trace.Step{Bind: bind})
	}
	if h.ending.happened() {
		// The kubelet frees the room before it says so.
		h.end.Ref = ref
		b.addStep(h.ending.received, h.ending.origin, trace.Step{End: &h.end})
	}
}

// addInterventions adds the pod's resizes and deletions.
func (b *builder) addInterventions(h *podHistory, workload objectRef, siblings []*podHistory) {
	// target names a pod that a workload makes by its place among its siblings.
	target := func(at time.Time) trace.Ref {
		if siblings == nil {
			return h.ref()
		}
		older := 0
		for _, sibling := range siblings[:slices.Index(siblings, h)] {
			if sibling.liveAt(at) {
				older++
			}
		}
		ref := workload.toTrace()
		ref.Pod, ref.RecordedAs = &older, h.pod.Name
		return ref
	}
	for _, r := range h.resizes {
		step := &trace.Resize{Ref: target(r.done), Resources: r.spec.Resources}
		for _, container := range slices.Concat(r.spec.InitContainers, r.spec.Containers) {
			step.Containers = append(step.Containers, trace.ContainerResize{Name: container.Name, Resources: container.Resources})
		}
		b.addStep(r.done, r.origin, trace.Step{Resize: step})
	}
	for _, d := range h.deletions {
		// Clearing away a pod that is already dead is no input either.
		outcome := d.byScheduler || siblings != nil && (d.byController || !h.liveAt(d.received))
		step := trace.Step{Outcome: outcome, Delete: &trace.Delete{Ref: h.ref(), GracePeriodSeconds: d.grace}}
		if !outcome {
			step.Delete.Ref = target(d.received)
		}
		b.addStep(d.done, d.origin, step)
	}
}

func (b *builder) addStep(at time.Time, origin trace.Position, step trace.Step) {
	step.At, step.Origin = b.offset(at), origin
	b.trace.Steps = append(b.trace.Steps, step)
}

func (h *podHistory) ref() trace.Ref { return trace.Ref{Namespace: h.pod.Namespace, Name: h.pod.Name} }

func (h *podHistory) liveAt(t time.Time) bool {
	ended := h.ending.happened() && h.ending.done.Before(t)
	return !ended && (len(h.deletions) == 0 || !h.deletions[0].done.Before(t))
}
