package gate_test

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/preadmit/preadmit/pkg/gate"
)

func TestOnlyTheChosenSchedulersAreDenied(t *testing.T) {
	for _, options := range []gate.Options{{AuditSchedulers: []string{"yunikorn"}}, {Schedulers: []string{v1.DefaultSchedulerName}}} {
		inWorld(t, options, func(w *world) {
			w.expectDenied(true, w.Bind(windowsPod("a").Obj(), "n", true, nil))
			if verdict := w.Bind(windowsPod("b").SchedulerName("yunikorn").Obj(), "n", true, nil); verdict.Denied || !verdict.Audited || verdict.Refusal == nil {
				w.Errorf("got %+v", verdict)
			}
		})
	}
}

func (w *world) hasSentABinding() bool {
	return slices.ContainsFunc(w.client.Actions(), func(action clienttesting.Action) bool { return action.GetSubresource() == "binding" })
}

func TestASchedulerThatGivesUpGetsItsBindingAndIsThenOnlyAudited(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(windowsPod("task").SchedulerName("once").Obj())
		w.expectDenied(true, w.Bind(w.pod("task"), "n", true, nil))
		w.pass(59 * time.Second)
		if w.hasSentABinding() {
			w.Fatal("the gate did not wait for a retry")
		}
		w.pass(2 * time.Second)
		if !w.hasSentABinding() || !slices.Equal(w.Status().GaveUp, []string{"once"}) {
			w.Fatal("the pod is stranded")
		}
		w.expectEvent("SchedulerGaveUp")
		w.expectDenied(false, w.Bind(w.pod("task"), "n", true, nil))
		w.expectDenied(false, w.Bind(windowsPod("next").SchedulerName("once").Obj(), "n", true, nil))
	})
}

func TestASchedulerThatReportsTheDenialIsNeverTakenToGiveUp(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(windowsPod("task").SchedulerName("patient").Obj())
		w.deny("task")
		w.pass(time.Hour)
		if w.hasSentABinding() {
			w.Error("the gate bound its pod")
		}
	})
}
