package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

func contestedNode(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "")
	w.longUp(makeNode("n"))
	return w
}

func rival(name string, milliCPU int) *st.PodWrapper {
	return makePod(name, milliCPU).SchedulerName("other")
}

func unschedulable(pod *st.PodWrapper, message string) *st.PodWrapper {
	return pod.Conditions([]v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, Message: message}})
}

func TestARivalLandsFirstOnlyWhereRoomIsTight(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("r", 600))
	w.expect(makePod("small", 400), "n", admitted)
	w.expect(makePod("web", 401), "n", OtherScheduler)
	w.see(rival("r", 600).Node("elsewhere"))
	w.expectWake(burstGap)
	w.expect(makePod("web", 401), "n", admitted)
}

func TestAFewRivalsDoNotHoldAnEmptyCluster(t *testing.T) {
	w := newWorld(t, "")
	for i := range 100 {
		node := makeNode(fmt.Sprint("n", i))
		w.longUp(node)
		w.Draw(View{Node: node.Obj(), Pods: slices.Values([]*v1.Pod{}), Generation: 1}, w.now)
	}
	for i := range 10 {
		w.see(rival(fmt.Sprint("r", i), 100))
	}
	w.expect(makePod("web", 900), "n0", admitted)
	w.expect(makePod("tight", 901), "n0", OtherScheduler)
}

func TestRivalsThatCannotLandHereDoNotCount(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("too-large", 1001))
	w.see(rival("selective", 600).NodeSelector(map[string]string{"gpu": "yes"}))
	w.see(rival("gated", 600).SchedulingGates([]string{"quota"}))
	w.see(unschedulable(rival("parked", 600), "Insufficient memory"))
	w.see(makePod("our-own", 600))
	w.expect(makePod("web", 1000), "n", admitted)
}

func TestAParkedRivalCountsJustAfterRoomOpens(t *testing.T) {
	w := contestedNode(t)
	w.see(makePod("leaving", 1000).Node("n"))
	w.see(unschedulable(rival("parked", 600), "Insufficient cpu"))
	w.pass(time.Hour)
	w.ForgetPod("leaving", w.now)
	w.expect(makePod("web", 600), "n", OtherScheduler)
	w.expectWake(wakeWindow)
}

// A gang scheduler that waits for a quorum looks the same as a dead one.
func TestADeadSchedulerDelaysOnlyTheFirstPods(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("stuck", 600))
	w.expect(makePod("first", 600), "n", OtherScheduler)
	w.expectWake(5 * time.Second)
	w.expect(makePod("first", 600), "n", admitted)
	w.expect(makePod("later", 600), "n", admitted)
}

func TestABusySchedulerCannotStarveAPod(t *testing.T) {
	w := contestedNode(t)
	web := makePod("web", 600)
	w.see(web)
	for i := range 10 {
		w.see(rival(fmt.Sprint("r", i), 600))
		w.expect(web, "n", OtherScheduler)
		w.pass(500 * time.Millisecond)
	}
	w.see(rival("one-more", 600))
	w.expect(web, "n", admitted)
}

func TestOfTwoCopiesThatHoldForEachOtherExactlyOneGoesOn(t *testing.T) {
	for other, want := range map[string]Cause{"a-sorts-first": OtherScheduler, "z-sorts-last": admitted} {
		w := contestedNode(t)
		w.see(makePod("theirs", 600).SchedulerName(other))
		theirMessage := w.try(makePod("web", 600), "n").Summary()
		w.see(unschedulable(makePod("theirs", 600).SchedulerName(other), theirMessage))
		w.expect(makePod("web", 600), "n", want)
	}
}

func TestAnotherSchedulersNominationHoldsOnlyItsNode(t *testing.T) {
	w := contestedNode(t)
	w.longUp(makeNode("free"))
	w.see(rival("r", 600).NominatedNodeName("n"))
	w.expect(makePod("web", 600), "free", admitted)
	w.expect(makePod("web", 600), "n", OtherScheduler)
}

func TestAPreemptorDoesNotYieldItsNodeToALowerPriority(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("replacement", 600))
	w.expect(makePod("preemptor", 600).Priority(10).NominatedNodeName("n"), "n", admitted)
}
