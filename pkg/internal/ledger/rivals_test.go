package ledger

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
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
	w.expect(makePod("web", 401), "n", claims.OtherScheduler)
	w.see(rival("r", 600).Node("elsewhere"))
	w.expectWake(250 * time.Millisecond)
	w.expect(makePod("web", 401), "n", admitted)
}

func TestAFewRivalsDoNotHoldAnEmptyCluster(t *testing.T) {
	w := newWorld(t, "")
	for i := range 100 {
		w.longUp(makeNode(fmt.Sprint("n", i)))
	}
	for i := range 10 {
		w.see(rival(fmt.Sprint("r", i), 100))
	}
	w.expect(makePod("web", 900), "n0", admitted)
	w.expect(makePod("tight", 901), "n0", claims.OtherScheduler)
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
	w.expect(makePod("web", 600), "n", claims.OtherScheduler)
	w.expectWake(2 * time.Second)
}

// A gang scheduler that waits for a quorum looks the same as a dead one.
func TestADeadSchedulerDelaysOnlyTheFirstPods(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("stuck", 600))
	w.expect(makePod("first", 600), "n", claims.OtherScheduler)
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
		w.expect(web, "n", claims.OtherScheduler)
		w.pass(500 * time.Millisecond)
	}
	w.see(rival("one-more", 600))
	w.expect(web, "n", admitted)
}

func TestOfTwoCopiesThatHoldForEachOtherExactlyOneGoesOn(t *testing.T) {
	for other, want := range map[string]claims.Cause{"a-sorts-first": claims.OtherScheduler, "z-sorts-last": admitted} {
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
	w.expect(makePod("web", 600), "n", claims.OtherScheduler)
}

func TestAPreemptorDoesNotYieldItsNodeToALowerPriority(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("replacement", 600))
	w.expect(makePod("preemptor", 600).Priority(10).NominatedNodeName("n"), "n", admitted)
}

func TestAVariedBurstHoldsOnlyNodesThatItCouldFill(t *testing.T) {
	for rivals, want := range map[int]claims.Cause{200: admitted, 2000: claims.OtherScheduler} {
		w := newWorld(t, "")
		for i := range 300 {
			w.longUp(makeNode(fmt.Sprint("n", i)).Label(poolKey, fmt.Sprint(i%5)))
		}
		for i := range rivals {
			w.see(rival(fmt.Sprint("r", i), 50+i%100))
		}
		w.expect(makePod("web", 300), "n0", want)
	}
}

func TestABurstForOnePoolHoldsOnlyThatPool(t *testing.T) {
	w := newWorld(t, "")
	for i := range 100 {
		w.longUp(makeNode(fmt.Sprint("n", i)).Label(poolKey, fmt.Sprint(i < 5)))
	}
	for i := range 50 {
		w.see(rival(fmt.Sprint("r", i), 100).NodeSelector(map[string]string{poolKey: "true"}))
	}
	w.expect(makePod("web", 300), "n0", claims.OtherScheduler)
	w.expect(makePod("web", 300), "n99", admitted)
}

// The rivals' nodes may have been chosen before any of ours landed.
func TestOurOwnRecentPodsCountAgainstTheShareThatRivalsLeave(t *testing.T) {
	w := newWorld(t, "")
	for i := range 20 {
		w.longUp(makeNode(fmt.Sprint("n", i)))
	}
	for i := range 40 {
		w.see(rival(fmt.Sprint("r", i), 100))
	}
	w.place(makePod("first", 300), "n0")
	w.expect(makePod("second", 300), "n0", claims.OtherScheduler)
	w.expect(makePod("second", 300), "n1", admitted)
}
