package source

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// unrebuiltRejections lists the rejections that appear only in events, and so cannot be replayed.
func (l *Loader) unrebuiltRejections() []trace.Unmodelled {
	pods := sets.New[string]()
	lost := sets.New[string]()
	for _, pod := range inventory.All[*v1.Pod](&l.Dump) {
		pods.Insert(pod.Namespace + "/" + pod.Name)
	}
	note := func(about v1.ObjectReference, reason string) {
		isRejection := slices.ContainsFunc(admission.Rules(), func(r admission.Rule) bool {
			return r.Reason == reason && reason != "Evicted" || r.Reason == "OutOf" && strings.HasPrefix(reason, r.Reason)
		})
		if name := about.Namespace + "/" + about.Name; about.Kind == "Pod" && isRejection && !pods.Has(name) {
			lost.Insert(name)
		}
	}
	for _, item := range l.Dump.Items() {
		switch e := item.Object.(type) {
		case *v1.Event:
			note(e.InvolvedObject, e.Reason)
		case *eventsv1.Event:
			note(e.Regarding, e.Reason)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	what := fmt.Sprintf("events show rejections of %d deleted pods, such as this one, which a replay cannot rebuild; preadmit explain reads those events", len(lost))
	l.Notes = append(l.Notes, strings.Replace(what, ", such as this one,", ",", 1))
	return []trace.Unmodelled{{Kind: "Event", Name: sets.List(lost)[0], What: what}}
}
