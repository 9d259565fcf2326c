package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// gated is a ledger as the gate has it, with one node.
func gated(t *testing.T) *world {
	t.Helper()
	w := contestedNode(t)
	w.OwnAll()
	return w
}

// write is to node n, and lapses in ten seconds.
func (w *world) write(pod *st.PodWrapper) Write {
	return Write{Pod: pod.Obj(), Cost: admission.NewPod(pod.Obj()), Node: "n", Lapses: w.now.Add(10 * time.Second)}
}

func causeOf(refusal *judge.Refusal) claims.Cause {
	if refusal == nil {
		return admitted
	}
	return refusal.Cause
}

// arbitrated is all that one write leads to.
type arbitrated struct {
	Cause     claims.Cause
	Overtaken []types.UID
	Reserved  bool
}

func TestWritesBesideAPodInFlight(t *testing.T) {
	windows := makePod("web", 1)
	windows.Spec.OS = &v1.PodOS{Name: v1.Windows}
	ahead := []types.UID{"ahead"}
	for _, test := range []struct {
		name                string
		pod                 *st.PodWrapper
		bypass, unstoppable bool
		holdsAreSpent       bool
		want                arbitrated
	}{
		{name: "a binding that fits", pod: makePod("web", 500), want: arbitrated{Cause: admitted, Reserved: true}},
		{name: "a binding that does not", pod: makePod("web", 501), want: arbitrated{Cause: claims.Occupied}},
		{name: "one that cannot be stopped", pod: makePod("web", 501), unstoppable: true, want: arbitrated{Cause: claims.Occupied, Reserved: true}},
		{name: "one that must land last", pod: sandboxed("web", 400), want: arbitrated{Cause: claims.ArrivalOrder}},
		{name: "the same, if it may be held no more", pod: sandboxed("web", 400), holdsAreSpent: true, want: arbitrated{Cause: admitted, Overtaken: ahead, Reserved: true}},
		{name: "a nodeName that fits", pod: makePod("web", 500), bypass: true, want: arbitrated{Cause: admitted, Reserved: true}},
		{name: "a nodeName that does not", pod: makePod("web", 501), bypass: true, want: arbitrated{Cause: claims.Occupied, Overtaken: ahead}},
		{name: "a nodeName for the wrong OS", pod: windows, bypass: true, want: arbitrated{Cause: claims.Unsupported}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := gated(t)
			w.Arbitrate(w.write(makePod("ahead", 500)), w.now)
			write := w.write(test.pod)
			write.Unstoppable = test.unstoppable
			write.HoldsAreSpent = test.holdsAreSpent
			decide := w.Arbitrate
			if test.bypass {
				decide = w.Pin
			}
			refusal, overtaken := decide(write, w.now)
			got := arbitrated{Cause: causeOf(refusal), Overtaken: overtaken, Reserved: w.Reserved("web")}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAPodWithANodeNameIsChargedNoDebt(t *testing.T) {
	w := gated(t)
	w.see(rival("preemptor", 900).Priority(10).NominatedNodeName("n"))
	if refusal, _ := w.Arbitrate(w.write(makePod("bound", 500)), w.now); causeOf(refusal) != claims.Preemptor {
		t.Fatalf("a binding gets %+v", refusal)
	}
	if refusal, _ := w.Pin(w.write(makePod("pinned", 500)), w.now); refusal != nil {
		t.Errorf("a pod with its nodeName gets %s", refusal.Detail())
	}
}

func TestAWriteThatNeverLandsLapses(t *testing.T) {
	w := gated(t)
	w.Arbitrate(w.write(makePod("lost", 600)), w.now)
	w.pass(10*time.Second - time.Nanosecond)
	if lapsed, more := w.Lapse(w.now); lapsed != 0 || !more {
		t.Errorf("just before the deadline, got %d and %t", lapsed, more)
	}
	w.expect(makePod("web", 600), "n", claims.Occupied)
	w.pass(time.Nanosecond)
	if lapsed, more := w.Lapse(w.now); lapsed != 1 || more {
		t.Errorf("at the deadline, got %d and %t", lapsed, more)
	}
	w.expect(makePod("web", 600), "n", admitted)
}

func TestAResizeCountsUntilItIsSeenOrLapses(t *testing.T) {
	resized := func(generation int64, milliCPU int) *st.PodWrapper {
		pod := makePod("elastic", milliCPU).Node("n")
		pod.Generation = generation
		return pod
	}
	for name, end := range map[string]func(*world){
		"seen":   func(w *world) { w.see(resized(4, 100)) },
		"lapsed": func(w *world) { w.Lapse(w.now.Add(time.Second)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := gated(t)
			w.see(resized(1, 100))
			w.Arbitrate(w.write(makePod("ahead", 300)), w.now)
			if overtaken := w.Grow(resized(2, 700).Obj(), w.now, w.now.Add(time.Second)); overtaken != nil {
				t.Errorf("a resize that fits overtakes %v", overtaken)
			}
			if overtaken := w.Grow(resized(3, 701).Obj(), w.now, w.now.Add(time.Second)); !slices.Equal(overtaken, []types.UID{"ahead"}) {
				t.Errorf("a resize that does not fit overtakes %v", overtaken)
			}
			w.expect(makePod("web", 600), "n", claims.Occupied)
			end(w)
			w.expect(makePod("web", 600), "n", admitted)
		})
	}
}

func TestABindingPastAStartUpTaintStartsTheNodesDebts(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	w.OwnAll()
	w.daemonSet("agent", makePod("", 200))
	w.join(makeNode("n").Taints([]v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}))
	w.pass(time.Hour)
	for _, want := range []claims.Cause{claims.Owed, claims.Owed, admitted} {
		if refusal, _ := w.Arbitrate(w.write(makePod("web", 900)), w.now); causeOf(refusal) != want {
			t.Fatalf("at %v, got %+v", w.now, refusal)
		}
		w.pass(15 * time.Second)
	}
}

func TestADenialKeepsThePodsNextAttemptOffThatNode(t *testing.T) {
	w := gated(t)
	w.see(makePod("filler", 600).Node("n"))
	denial := w.try(makePod("web", 600), "n").Denial()
	w.ForgetPod("filler", w.now)

	denied := makePod("web", 600).Conditions([]v1.PodCondition{{
		Type:    v1.PodScheduled,
		Status:  v1.ConditionFalse,
		Reason:  v1.PodReasonSchedulerError,
		Message: "admission webhook denied the request: " + denial,
	}})
	w.expect(denied, "n", claims.Denied)
	w.expectWake(judge.CatchUpTime)
}
