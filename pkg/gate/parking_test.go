package gate_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/gate"
)

// parkReplicas has one replica denied, and so many more created after it.
func (w *world) parkReplicas(count int) {
	w.Helper()
	w.see(windowsPod("denied").Obj())
	w.deny("denied")
	w.pass(time.Second)
	for i := range count {
		pod := windowsPod(fmt.Sprint("replica-", i))
		if !w.Park(pod.Obj()) {
			w.Fatal("a pod that can run nowhere is not parked")
		}
		w.see(pod.SchedulingGates([]string{"example.com/quota", marks.ParkingGate}).Obj())
	}
	w.pass(time.Second)
}

func (w *world) expectParked(replicas, want int) {
	w.Helper()
	parked := 0
	for i := range replicas {
		pod := w.pod(fmt.Sprint("replica-", i))
		if marks.IsParked(pod) {
			parked++
		}
		if len(marks.WithoutParking(pod.Spec.SchedulingGates)) != 1 {
			w.Errorf("%s has lost a scheduling gate that is not ours", pod.Name)
		}
	}
	if parked != want {
		w.Fatalf("%d pods are parked, want %d", parked, want)
	}
}

func TestOnlyAWorkloadThatCanRunNowhereIsParked(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.pass(time.Second)
		w.expectShown()
		w.parkReplicas(3)
		w.expectShown("windows")
		w.expectEvent("Parked")

		mended, stranger := windowsPod("mended"), windowsPod("stranger")
		mended.Spec.OS, stranger.OwnerReferences[0].UID = nil, "another"
		for _, pod := range []*v1.Pod{mended.Obj(), stranger.Obj(), windowsPod("critical").Priority(scheduling.SystemCriticalPriority).Obj()} {
			if w.Park(pod) {
				w.Errorf("%s is parked", pod.Name)
			}
		}
		w.pass(time.Hour)
		w.expectParked(3, 3)
	})
}

func TestParkedPodsAreReleasedWhenANodeWouldAdmitThem(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.parkReplicas(5)
		w.see(windowsNode("windows").Obj())
		w.pass(3 * time.Second)
		w.expectParked(5, 0)
		w.pass(2 * time.Minute)
		w.expectShown()
	})
}

func TestTheNextLeaderReleasesWhatTheLastOneParked(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world)
		parked int
	}{
		"not while no node would admit them": {func(*world) {}, 3},
		"when one would":                     {func(w *world) { w.see(windowsNode("windows").Obj()) }, 0},
		"when it only audits":                {func(w *world) { w.options.AuditSchedulers = []string{v1.DefaultSchedulerName} }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, gate.Options{}, func(w *world) {
				crash := w.lead()
				w.parkReplicas(3)
				crash()
				test.change(w)
				w.start()
				defer w.lead()()
				w.pass(5 * time.Second)
				w.expectParked(3, test.parked)
			})
		})
	}
}

func TestDenialsOfPodsThatCanRunNowhereHaveABudget(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		denied := func(pods int) (count int) {
			for i := range pods {
				verdict := w.Bind(windowsPod(fmt.Sprint("replica-", i)).Obj(), "n", true, nil)
				if verdict.Denied {
					count++
				} else if verdict.LetThrough != gate.OverBudget {
					w.Fatalf("got %+v", verdict)
				}
			}
			return count
		}
		if burst := denied(90); burst != 80 {
			w.Errorf("%d of a burst are denied", burst)
		}
		w.expectDenied(true, w.Bind(windowsPod("of-another").SchedulerName("another").Obj(), "n", true, nil))
		w.pass(time.Second)
		if later := denied(10); later != 5 {
			w.Errorf("%d more are denied in a second", later)
		}

		// A pod that has somewhere to go is never sacrificed.
		w.see(windowsNode("windows").Obj())
		w.pass(100 * time.Millisecond)
		if spared := denied(10); spared != 10 {
			w.Errorf("%d pods that could run elsewhere are let through to die", 10-spared)
		}
	})
}

func TestAPodThatPreemptsInVainIsLetThroughAndItsReplacementParked(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(makePod("victim", "10").Node("n").Obj())
		w.see(makePod("victim", "10").Node("n").Condition(v1.DisruptionTarget, v1.ConditionTrue, v1.PodReasonPreemptionByScheduler).Obj())
		w.see(windowsPod("urgent").Priority(10).NominatedNodeName("n").Obj())
		if verdict := w.Bind(w.pod("urgent"), "n", true, nil); verdict.Denied || verdict.LetThrough != gate.PreemptsInVain {
			w.Fatalf("got %+v", verdict)
		}
		w.pass(time.Second)
		if !w.Park(windowsPod("replacement").Priority(10).Obj()) {
			w.Error("its replacement goes on to preempt")
		}

		w.see(makePod("victim", "10").Node("n").Obj())
		w.see(windowsNode("windows").Obj())
		w.expectDenied(false, w.Bind(windowsPod("lucky").Obj(), "windows", true, nil))
		w.see(makePod("filler", "9").Node("windows").Obj())
		w.pass(time.Second)
		if w.Park(windowsPod("next").Priority(10).Obj()) {
			w.Error("once one has found a node, the others still may not preempt")
		}
	})
}

func TestRoomThatADeniedPodNeverUsesGoesToAParkedOne(t *testing.T) {
	inWorld(t, gate.Options{NoSteering: true}, func(w *world) {
		defer w.lead()()
		w.parkReplicas(3)
		w.see(makePod("filler", "9").Node("windows").Obj())
		w.see(windowsNode("windows").Obj())
		w.pass(10 * time.Second)
		w.expectParked(3, 3)
		w.pass(30 * time.Second)
		w.expectParked(3, 2)
	})
}

func TestPassingOverNodesCondemnsOnlyAPodWithConstraintsOfItsOwn(t *testing.T) {
	for name, test := range map[string]struct {
		volumes []v1.Volume
		want    gate.Excuse
	}{
		"a plain pod":         {nil, ""},
		"a pod with a volume": {[]v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{}}}}, gate.OverBudget},
	} {
		inWorld(t, gate.Options{}, func(w *world) {
			defer w.lead()()
			w.see(windowsNode("windows").Obj())
			w.see(windowsPod("web").Volumes(test.volumes).Obj())
			for range 2 {
				w.deny("web")
				w.pass(time.Second)
			}
			for i := range 100 {
				w.Bind(windowsPod(fmt.Sprint("other-", i)).Obj(), "n", true, nil)
			}
			if got := w.Bind(w.pod("web"), "n", true, nil).LetThrough; got != test.want {
				w.Errorf("%s is let through as %q, want %q", name, got, test.want)
			}
		})
	}
}

func TestPodsThatCannotBeWrittenHoldUpNoOthers(t *testing.T) {
	inWorld(t, gate.Options{AuditSchedulers: []string{v1.DefaultSchedulerName}}, func(w *world) {
		w.client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.(clienttesting.PatchAction).GetName() != "writable", nil, errors.New("a policy forbids it")
		})
		for i := range 25 {
			w.see(windowsPod(fmt.Sprint("forbidden-", i)).SchedulingGates([]string{marks.ParkingGate}).Obj())
		}
		w.see(windowsPod("writable").SchedulingGates([]string{marks.ParkingGate}).Obj())
		defer w.lead()()
		w.pass(5 * time.Second)
		if marks.IsParked(w.pod("writable")) {
			w.Error("it is still parked")
		}
	})
}
