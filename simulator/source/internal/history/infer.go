package history

// What a cluster's pods show of the objects that are missing.

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator/trace"
)

// InferClasses adds the priority and runtime classes that pods name and the
// trace lacks, with what a stored pod shows of each.
func InferClasses(t *trace.Trace) {
	present := sets.New(objectRef{kind: "PriorityClass", name: scheduling.SystemClusterCritical}, objectRef{kind: "PriorityClass", name: scheduling.SystemNodeCritical})
	var pods, templates []*v1.PodSpec
	for object := range t.AllObjects() {
		switch object.(type) {
		case *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
			present.Insert(refOf(object))
		}
		if _, spec := trace.PodOf(object); spec != nil && spec.Priority != nil {
			pods = append(pods, spec)
		} else if spec != nil {
			templates = append(templates, spec)
		}
	}
	add := func(class trace.Object, shows string) {
		if ref := refOf(class); !present.Has(ref) {
			present.Insert(ref)
			t.Objects = append(t.Objects, class)
			t.Notes = append(t.Notes, fmt.Sprintf("%s %s is missing; assumed %s", ref.kind, ref.name, shows))
		}
	}
	for _, spec := range append(pods, templates...) {
		if name := spec.PriorityClassName; name != "" {
			value := min(ptr.Deref(spec.Priority, 0), scheduling.HighestUserDefinablePriority)
			add(&schedulingv1.PriorityClass{
				ObjectMeta:       metav1.ObjectMeta{Name: name},
				Value:            value,
				PreemptionPolicy: new(ptr.Deref(spec.PreemptionPolicy, v1.PreemptLowerPriority)),
			}, fmt.Sprint("the value ", value))
		}
		if name := spec.RuntimeClassName; name != nil {
			class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: *name}, Handler: "unknown"}
			shows := "no overhead"
			if len(spec.Overhead) > 0 {
				class.Overhead = &nodev1.Overhead{PodFixed: spec.Overhead}
				shows = "the overhead that its pods have"
			}
			add(class, shows)
		}
	}
}

// inferSidecars adds a webhook for the containers of a workload's newest pod
// that none of its templates has.
func (b *builder) inferSidecars(workload objectRef, newest *v1.Pod) {
	webhook := trace.MutatingWebhook{
		ObjectMeta:     metav1.ObjectMeta{Namespace: workload.namespace, Name: workload.name + "-sidecars"},
		Latency:        trace.Exactly(0),
		TimeoutSeconds: 10,
		FailurePolicy:  "Ignore",
	}
	own := sets.New[string]()
	var selector labels.Set
	for _, version := range b.known[workload] {
		meta, spec := trace.PodOf(version)
		if meta == nil {
			return
		}
		selector = meta.Labels
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			own.Insert(container.Name)
		}
	}
	for i, container := range slices.Concat(newest.Spec.InitContainers, newest.Spec.Containers) {
		// An init container that exits is all but always smaller than the pod.
		if !own.Has(container.Name) && (i >= len(newest.Spec.InitContainers) || container.RestartPolicy != nil) {
			container.Ports = nil
			webhook.Inject = append(webhook.Inject, container)
		}
	}
	// Labels that change from version to version would select only the last.
	stable := labels.Set{}
	for key, value := range selector {
		if !slices.ContainsFunc(b.known[workload], func(version trace.Object) bool { meta, _ := trace.PodOf(version); return meta.Labels[key] != value }) {
			stable[key] = value
		}
	}
	webhook.Selector = stable.String()
	known := slices.ContainsFunc(b.trace.Webhooks, func(given trace.MutatingWebhook) bool {
		return given.Namespace == webhook.Namespace && given.Name == webhook.Name
	})
	if len(webhook.Inject) > 0 && len(stable) > 0 && !known {
		b.trace.Webhooks = append(b.trace.Webhooks, webhook)
		b.injected++
	}
}

// inferRunTime gives a Job's pods the time that they took.
func (b *builder) inferRunTime(job objectRef, pods []*Pod) {
	var times samples
	for _, p := range pods {
		if !p.running.IsZero() && p.end.Phase == v1.PodSucceeded {
			times = append(times, p.ending.Done.Sub(p.running))
		}
	}
	if runFor := times.delay(); runFor != nil {
		for _, version := range b.known[job] {
			meta, _ := trace.PodOf(version)
			metav1.SetMetaDataAnnotation(meta, trace.AnnotationRunFor, runFor.String())
		}
	}
}
