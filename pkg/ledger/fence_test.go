package ledger

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

func replica(scheduler string) *st.PodWrapper {
	pod := makePod("victim", 1000).SchedulerName(scheduler).Node("n")
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "rs", Controller: new(true)}}
	return pod
}

func preemptor() *st.PodWrapper { return makePod("preemptor", 600).Priority(10).NominatedNodeName("n") }

func preempt(t *testing.T, victim *st.PodWrapper) *world {
	t.Helper()
	w := contestedNode(t)
	w.see(victim)
	w.see(preemptor())
	w.Preempting("preemptor", victim.Obj(), "n", w.now)
	return w
}

func (w *world) expectFence(want bool) {
	w.Helper()
	if fences, _ := w.Fences(w.now); (len(fences) == 1) != want {
		w.Fatalf("the fences are %v", fences)
	}
}

func TestAFenceStandsOnlyWhileAnotherSchedulersPodCouldTakeTheRoom(t *testing.T) {
	preempt(t, replica("other")).expectFence(true)
	preempt(t, makePod("bare", 1000).SchedulerName("other").Node("n")).expectFence(false)
	preempt(t, replica("other").Tolerations([]v1.Toleration{{Operator: v1.TolerationOpExists}})).expectFence(false)

	w := preempt(t, replica(ours))
	w.see(rival("elsewhere", 500).NodeSelector(map[string]string{"gpu": "yes"}))
	w.see(rival("too-large", 2000))
	w.expectFence(false)
	w.see(unschedulable(rival("waiting", 500), "Insufficient cpu"))
	w.expectFence(true)
}

func TestEveryFenceEnds(t *testing.T) {
	for name, test := range map[string]struct {
		then  func(*world)
		after time.Duration
	}{
		"the preemptor is bound":  {func(w *world) { w.see(preemptor().Node("n")) }, time.Second},
		"it loses its nomination": {func(w *world) { w.see(preemptor().NominatedNodeName("")) }, 5 * time.Second},
		"its victim never goes":   {func(*world) {}, 45 * time.Second},
		"its victim may take a day": {func(w *world) {
			w.Preempting("preemptor", replica("other").TerminationGracePeriodSeconds(86400).Obj(), "n", w.now)
		}, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := preempt(t, replica("other"))
			test.then(w)
			w.pass(test.after - time.Millisecond)
			w.expectFence(true)
			w.pass(time.Millisecond)
			w.expectFence(false)
		})
	}
}

func TestAPreemptorWaitsForAnotherSchedulerToSeeItsFence(t *testing.T) {
	w := preempt(t, replica("other"))
	w.see(unschedulable(rival("replacement", 1000), "Insufficient cpu"))
	w.ForgetPod("victim", w.now)
	w.expect(preemptor(), "n", OtherScheduler)
	w.expectWake(time.Second)
}

func TestAnotherSchedulersPreemptorKeepsItsRoomThroughALongGracePeriod(t *testing.T) {
	w, slow := contestedNode(t), makePod("slow", 400).Node("n")
	slow.DeletionTimestamp = new(metav1.NewTime(w.now.Add(2 * time.Minute)))
	w.see(slow)
	w.see(rival("preemptor", 1000).Priority(10).NominatedNodeName("n"))
	w.pass(2 * time.Minute)
	w.expect(makePod("replacement", 400), "n", Preemptor)
	w.ForgetPod("slow", w.now)
	w.expectWake(15 * time.Second)
}

func TestAFenceStandsForAPreemptorThatOnlyTheSchedulerHasSeen(t *testing.T) {
	w := newWorld(t, "")
	w.longUp(makeNode("n"))
	victim := makePod("victim", 1000).SchedulerName("other").Node("n").OwnerReference("rs", appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	w.see(victim)
	w.Preempting("urgent", victim.Obj(), "n", w.now)
	if until, _ := w.Fences(w.now); len(until) != 1 {
		t.Errorf("before the ledger hears of the preemptor, the fences are %v", until)
	}
	w.pass(nominationLag)
	if until, _ := w.Fences(w.now); len(until) != 0 {
		t.Errorf("for a preemptor that never shows, the fences are %v", until)
	}
}
