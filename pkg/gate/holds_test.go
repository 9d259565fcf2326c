package gate_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/gate"
)

// The pod needs over half of a node of which nothing is known yet, so the gate would hold it.
func TestAPodThatOthersHaveHeldIsNotHeldAgain(t *testing.T) {
	for name, test := range map[string]struct {
		reason, message  string
		restarts, isHeld bool
	}{
		"nobody has":                        {reason: v1.PodReasonUnschedulable, message: "1 Insufficient cpu", isHeld: true},
		"it waited before the gate started": {reason: v1.PodReasonUnschedulable, restarts: true},
		"the plugin has":                    {reason: v1.PodReasonUnschedulable, message: "1 node(s) on hold against OutOfcpu"},
		"another leader has":                {reason: v1.PodReasonSchedulerError, message: "preadmit keeps this pod off node new: it is new"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, gate.Options{}, func(w *world) {
				web := makePod("web", "6").Obj()
				// What its scheduler says last need not be the hold.
				for _, said := range []v1.PodCondition{{Reason: test.reason, Message: test.message}, {Reason: v1.PodReasonUnschedulable}} {
					said.Type = v1.PodScheduled
					web.Status.Conditions = []v1.PodCondition{said}
					w.see(web.DeepCopy())
					w.pass(time.Second)
				}
				if test.restarts {
					w.start()
				}
				w.see(makeNode("new").Obj())
				w.expectDenied(test.isHeld, w.Bind(web, "new", true, nil))
			})
		})
	}
}

func TestAPodIsHeldTwiceAtMostEvenIfTheWatchHasNotShownIt(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		w.see(makeNode("new").Obj())
		for _, isHeld := range []bool{true, true, false} {
			w.expectDenied(isHeld, w.Bind(makePod("web", "6").Obj(), "new", true, nil))
			w.pass(1100 * time.Millisecond)
		}
	})
}
