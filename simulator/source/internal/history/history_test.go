package history_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/simulator/source/internal/history"
	"github.com/preadmit/preadmit/simulator/trace"
)

func after(ms int) history.Span {
	return history.At(time.Unix(1e9, 0).Add(time.Duration(ms)*time.Millisecond), trace.Position{File: "log"})
}

func TestEventsInAnyOrderGiveOneTimeline(t *testing.T) {
	node := st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj()
	node.APIVersion = "v1"
	node.Kind = "Node"
	pod := st.MakePod().Namespace("default").Name("p").UID("p").Container("c").Obj()
	pod.APIVersion = "v1"
	pod.Kind = "Pod"
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0, 3, 1}} {
		h := history.New(trace.Position{File: "log"}, history.Requests)
		p, err := h.See(pod.DeepCopy(), after(1000).Done)
		events := []func(){
			func() { h.Cover(after(0)); err = errors.Join(err, h.Wrote(after(0), node.DeepCopy(), true)) },
			func() { h.Cover(after(1000)); p.Created(after(1000)) },
			func() { h.Cover(after(1500)); p.Bound(after(1500), "n") },
			func() {
				h.Cover(after(2000))
				p.Reported(after(2000), &v1.PodStatus{Phase: v1.PodFailed, Reason: "OutOfcpu", Message: trace.RejectionPrefix + "no"})
			},
		}
		for _, i := range order {
			events[i]()
		}
		var built trace.Trace
		if err := errors.Join(err, h.AddTo(&built)); err != nil {
			t.Fatal(err)
		}
		got := map[string]time.Duration{}
		for _, step := range built.Steps {
			switch {
			case step.Bind != nil:
				got["bound to "+step.Bind.Node] = time.Duration(step.At)
			case step.End != nil && step.End.Rejected():
				got["rejected"] = time.Duration(step.At)
			case step.Apply != nil:
				got["created "+step.Apply.GetName()] = time.Duration(step.At)
			}
		}
		want := map[string]time.Duration{"created n": 0, "created p": time.Second, "bound to n": 1500 * time.Millisecond, "rejected": 2 * time.Second}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("in the order %v: %s", order, diff)
		}
	}
}
