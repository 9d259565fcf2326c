package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/source"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// incident is the first rejection of a replay, which knows its true causes.
type incident struct {
	simulator.Rejection
	run simulator.Run
	at  time.Time
}

// truths has what the scheduler could not see, and Race for all of those together.
// A message that names a rule is itself a true cause, unless the pod had run before.
func (in incident) truths() (allowed []causes.Cause) {
	named := classify(in.Reason, in.Message).cause
	switch {
	case in.Unpreventable == "Readmission":
		return []causes.Cause{causes.Readmission}
	case in.Scheduler == "" && named == causes.Race:
		return []causes.Cause{causes.NodeName}
	case in.Scheduler == "":
		allowed = []causes.Cause{causes.NodeName}
	}
	for _, unseen := range in.Unseen {
		allowed = append(allowed, causes.Cause(unseen.Cause))
	}
	return append(allowed, named)
}

// dump has times in whole seconds, as the API does.
func (in incident) dump() *inventory.Inventory {
	var cluster inventory.Inventory
	for _, object := range in.run.Objects {
		object = object.DeepCopyObject().(trace.Object)
		object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Kind: trace.KindOf(object)})
		object.SetCreationTimestamp(object.GetCreationTimestamp().Rfc3339Copy())
		if pod, ok := object.(*v1.Pod); ok && pod.Status.StartTime != nil {
			pod.Status.StartTime = new(pod.Status.StartTime.Rfc3339Copy())
		}
		cluster.Add(object, document.Position{})
	}
	return &cluster
}

// events has the rejection, and a Scheduled event if it met a scheduler just before.
func (in incident) events() *inventory.Inventory {
	var cluster inventory.Inventory
	add := func(reason, message, from string) {
		e := &v1.Event{Reason: reason, Message: message, LastTimestamp: metav1.NewTime(in.at), Source: v1.EventSource{Component: from, Host: in.Node}}
		e.Name = reason
		e.InvolvedObject = v1.ObjectReference{Kind: "Pod", Namespace: in.Namespace, Name: in.Pod}
		cluster.Add(e, document.Position{})
	}
	if in.Scheduler != "" && in.Unpreventable != "Readmission" {
		add("Scheduled", "Successfully assigned "+in.Pod+" to "+in.Node, in.Scheduler)
	}
	add(in.Reason, strings.TrimPrefix(in.Message, admission.RejectionPrefix), "kubelet")
	return &cluster
}

func (in incident) description() string {
	text := fmt.Sprintf("Name: %s\nNamespace: %s\nNode: %s/\nStatus: Failed\nReason: %s\nMessage: %s\nEvents:\n", in.Pod, in.Namespace, in.Node, in.Reason, in.Message)
	for _, e := range inventory.All[*v1.Event](in.events()) {
		kind := v1.EventTypeWarning
		if e.Reason == "Scheduled" {
			kind = v1.EventTypeNormal
		}
		text += fmt.Sprintf("  %s  %s  5s  %s  %s\n", kind, e.Reason, e.Source.Component, e.Message)
	}
	return text
}

func incidentOf(t *testing.T, name string) (in incident, ok bool) {
	t.Helper()
	loaded, err := new(source.Loader).Load([]string{name}, nil)
	if err != nil {
		t.Fatal(err)
	}
	replay := func(seed int64, duration time.Duration) simulator.Run {
		options := simulator.Options{Policy: simulator.PoliciesFor(loaded)[0], Seed: seed, Duration: duration, StopOnRejection: duration == 0, KeepObjects: true}
		result, err := simulator.Replay(t.Context(), loaded, []simulator.Options{options}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return result.Runs[0]
	}
	for seed := range int64(10) {
		if run := replay(seed, 0); len(run.Rejections) > 0 {
			// The dump is taken a moment later, before a loop's first pods are collected.
			in = incident{Rejection: run.Rejections[0], at: time.Unix(1e9, 0)}
			in.run = replay(seed, time.Duration((in.AtSeconds+2)*float64(time.Second)))
			return in, true
		}
	}
	return in, false
}

func TestLessEvidenceNeverGivesAWrongKnownCause(t *testing.T) {
	names := scenarios.Names()
	if recordings := os.Getenv("PREADMIT_RECORDINGS"); recordings != "" {
		recorded, _ := filepath.Glob(filepath.Join(recordings, "*")) // the pattern is well formed
		names = append(names, recorded...)
	}
	forms := []string{"dump", "events", "description", "message"}
	first := make([]int, len(forms))
	exact := make([]int, len(forms))
	tried := make([]int, len(forms))
	for _, name := range names {
		in, ok := incidentOf(t, name)
		if !ok {
			continue
		}
		truths := in.truths()
		for form, e := range []Explanation{Explain(in.dump(), nil, ""), Explain(in.events(), nil, ""), explainPaste(in.description()), explainPaste(in.Message)} {
			i := slices.IndexFunc(e.Findings, func(f Finding) bool { return f.Pod == in.Pod || f.Pod == "" })
			if i < 0 && form == 0 {
				continue // its controller has deleted it
			} else if i < 0 {
				t.Errorf("%s, as %s: no finding for %+v", name, forms[form], in.Rejection)
				continue
			}
			f := e.Findings[i]
			ranked := []causes.Cause{f.Cause}
			for _, other := range f.Alternatives[:min(len(f.Alternatives), 2)] {
				ranked = append(ranked, other.Cause)
			}
			if !slices.ContainsFunc(ranked, func(c causes.Cause) bool { return slices.Contains(truths, c) }) {
				t.Errorf("%s, as %s: %s %v, and the truth is %v", name, forms[form], f.Certainty, ranked, truths)
			}
			tried[form]++
			if slices.Contains(truths, f.Cause) {
				first[form]++
				if f.Cause != causes.Race {
					exact[form]++
				}
			}
		}
	}
	for form, name := range forms {
		t.Logf("%s: a true cause is first in %d of %d, and is more exact than Race in %d", name, first[form], tried[form], exact[form])
		if tried[form] < 20 {
			t.Errorf("only %d cases were tried as %s", tried[form], name)
		}
	}
}
