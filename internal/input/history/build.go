package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	// overtime lets a run that decides differently finish what the recorded one had.
	overtime = 30 * time.Second
	// slowestKubeletStart tells a kubelet that was still starting from one that had no pods yet.
	slowestKubeletStart = 2 * time.Second
)

type builder struct {
	*Importer
	trace *trace.Trace
	known map[objectRef]bool
	// older counts objects that were made before the log starts.
	older int

	registered map[string]time.Time
	// firstAnswer is each kubelet's first pod status.
	firstAnswer map[string]time.Time
	sysctls     map[string]sets.Set[string]
}

// AddTo adds everything that was read to a trace, which must have no header yet.
func (im *Importer) AddTo(t *trace.Trace) error {
	if im.first.IsZero() {
		return im.origin.Errorf("the log has no write to a pod or a node with its body; " +
			"record nodes, pods, pods/binding, pods/status and workloads at the RequestResponse level")
	}
	if im.last.Sub(im.first)+overtime > trace.MaxDuration {
		return im.origin.Errorf("the log spans %v to %v, which is more than a year", im.first, im.last)
	}
	b := &builder{
		Importer: im, trace: t, known: map[objectRef]bool{},
		registered: map[string]time.Time{}, firstAnswer: map[string]time.Time{}, sysctls: map[string]sets.Set[string]{},
	}
	seen := len(b.podOrder)
	b.podOrder = slices.DeleteFunc(b.podOrder, func(h *podHistory) bool { return h.pod == nil })
	slices.SortStableFunc(b.podOrder, func(x, y *podHistory) int { return x.creation.received.Compare(y.creation.received) })
	b.surveyKubelets()
	b.addObjects()

	paces := b.measureSchedulers()
	header := trace.Header{RecordedFor: b.offset(im.last), Duration: b.offset(im.last.Add(overtime)), Timing: b.measureTiming(paces)}
	for _, name := range slices.Sorted(maps.Keys(paces)) {
		header.Schedulers = append(header.Schedulers, paces[name].settings(name))
	}
	b.addPods(paces)

	t.Notes = append(t.Notes, im.notes...)
	b.note(im.bodiless, "writes were logged without their bodies, and are left out")
	b.note(seen-len(b.podOrder), "bindings are of pods that the log does not show, and are left out")
	b.note(b.older, "objects are older than the log and are taken as first seen; any that it never touches are missing")
	return t.SetHeader(header, im.origin)
}

func (b *builder) note(count int, text string) {
	if count > 0 {
		b.trace.Notes = append(b.trace.Notes, fmt.Sprintf("%s: %d %s", b.origin, count, text))
	}
}

func (b *builder) offset(t time.Time) trace.Duration { return trace.Duration(max(t.Sub(b.first), 0)) }

// surveyKubelets gathers what pods show about their nodes.
func (b *builder) surveyKubelets() {
	for _, h := range b.podOrder {
		node := h.nodeName()
		if first, ok := b.firstAnswer[node]; !h.answered.IsZero() && (!ok || h.answered.Before(first)) {
			b.firstAnswer[node] = h.answered
		}
		if context := h.pod.Spec.SecurityContext; context != nil && !h.running.IsZero() {
			for _, sysctl := range context.Sysctls {
				b.sysctls[node] = b.sysctls[node].Union(sets.New(sysctl.Name))
			}
		}
	}
}

// annotateNode records what the node's object does not show.
func (b *builder) annotateNode(node *v1.Node, c change) {
	if c.created {
		b.registered[node.Name] = c.at
		if wait := b.firstAnswer[node.Name].Sub(c.at); wait > 0 && wait < slowestKubeletStart {
			// The status was written a moment after the pods were admitted.
			const moment = 10 * time.Millisecond
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, trace.AnnotationKubeletStart, max(wait-moment, 0).String())
		}
	}
	if allowed := b.sysctls[node.Name]; len(allowed) > 0 {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, trace.AnnotationAllowedUnsafeSysctls, strings.Join(sets.List(allowed), ","))
	}
}
