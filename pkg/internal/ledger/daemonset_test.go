package ledger

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
)

func owingNode(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, `{"settleTime": "0s"}`)
	w.daemonSet("agent", makePod("", 200))
	w.join(makeNode("n"))
	return w
}

func TestADaemonSetDebtIsExactAndLapses(t *testing.T) {
	w := owingNode(t)
	w.expect(makePod("exact", 800), "n", admitted)
	web := makePod("web", 801)
	w.expect(web, "n", claims.Owed)
	w.pass(20 * time.Second)
	// None of these renews it.
	w.join(makeNode("n").Label("changed", "yes"))
	w.daemonSet("agent", makePod("", 200))
	w.expect(web, "n", claims.Owed)
	w.expectWake(10 * time.Second)
	w.expect(web, "n", admitted)
}

func TestTheDebtRunsFromWhenTheNodeBecameSchedulable(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	w.daemonSet("agent", makePod("", 200))
	w.join(makeNode("n").Taints([]v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}))
	w.expect(makePod("tolerant", 900), "n", claims.Owed)
	w.ForgetPod("tolerant", w.now)
	w.pass(time.Hour)
	w.join(makeNode("n"))
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.expectWake(30 * time.Second)
}

func TestADaemonSetIsOwedBehindAnyStartUpTaint(t *testing.T) {
	for key, want := range map[string]claims.Cause{"readiness.k8s.io/network": claims.Owed, "startup-taint.cluster-autoscaler.kubernetes.io/gpu": claims.Owed, "readiness.example.com/network": admitted} {
		w := owingNode(t)
		w.join(makeNode("n").Taints([]v1.Taint{{Key: key, Effect: v1.TaintEffectNoSchedule}}))
		w.expect(makePod("web", 900), "n", want)
	}
}

func TestARestartRenewsNoDebt(t *testing.T) {
	w := newWorld(t, `{"staticPods": [{"name": "proxy", "requests": {"cpu": "200m"}}]}`)
	w.pass(-24 * time.Hour)
	w.daemonSet("agent", makePod("", 200))
	w.pass(24 * time.Hour)
	w.longUp(makeNode("n"))
	w.expect(makePod("web", 1000), "n", admitted)
}

func TestNothingIsOwedWhereTheDaemonSetDoesNotBelong(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	w.daemonSet("selective", makePod("", 200).NodeSelector(map[string]string{"gpu": "yes"}))
	w.daemonSet("too-large", makePod("", 2000))
	w.join(makeNode("plain"))
	w.join(makeNode("tainted").Label("gpu", "yes").Taints([]v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}))
	w.join(makeNode("gpu").Label("gpu", "yes"))
	w.expect(makePod("web", 1000), "plain", admitted)
	w.expect(makePod("web", 1000), "tainted", admitted)
	w.expect(makePod("web", 1000), "gpu", claims.Owed)
}

func TestAWaitingDaemonSetPodIsOwedOnlyWhileItWouldFit(t *testing.T) {
	w := owingNode(t)
	w.pass(time.Hour)
	w.see(daemonPod("agent", "n", 200))
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.see(makePod("squatter", 850).Node("n"))
	w.expect(makePod("small", 150), "n", admitted)
}

func TestADaemonSetPodThatNoSchedulerTriesIsOwedOnlyForTheTimeout(t *testing.T) {
	w := owingNode(t)
	w.see(daemonPod("agent", "n", 200))
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.expectWake(30 * time.Second)
	w.expect(makePod("web", 900), "n", admitted)

	w = newWorld(t, `{"settleTime": "0s", "daemonSetDebtTimeout": "0s"}`)
	w.join(makeNode("n"))
	w.see(daemonPod("agent", "n", 200))
	w.expect(makePod("web", 900), "n", admitted)
}

func TestFreedRoomIsOwedOnlyToADaemonSetPodThatLackedRoom(t *testing.T) {
	for message, want := range map[string]claims.Cause{"1 Insufficient cpu": claims.Owed, "1 node(s) didn't match pod affinity rules": admitted} {
		w := owingNode(t)
		w.see(makePod("leaving", 900).Node("n"))
		w.see(unschedulable(daemonPod("agent", "n", 200), message))
		w.pass(time.Hour)
		w.ForgetPod("leaving", w.now)
		w.expect(makePod("web", 900), "n", want)
		if want == claims.Owed {
			w.expectWake(5 * time.Second)
		}
	}
}

func TestADaemonSetWhosePodsCannotBeCreatedIsOwedOnlyForAMoment(t *testing.T) {
	report := func(w *world, desired int32) {
		set := &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: desired}}
		set.UID = "agent"
		set.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "1"}
		w.SetDaemonSet(set, makePod("", 200).Obj(), w.now)
	}
	w := owingNode(t)
	w.expect(makePod("web", 900), "n", claims.Owed)
	report(w, 1)
	w.expectWake(5 * time.Second)

	// A status is written before the controller has seen the pods that it has just made.
	w = owingNode(t)
	w.see(daemonPod("agent", "elsewhere", 200))
	report(w, 1)
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.expectWake(30 * time.Second)
}

func TestADaemonSetPodThatCannotBeScheduledStopsBeingOwed(t *testing.T) {
	w := owingNode(t)
	w.see(unschedulable(daemonPod("agent", "n", 200), "unbound PersistentVolumeClaims"))
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.expectWake(5 * time.Second)
	w.expect(makePod("web", 900), "n", admitted)

	w = owingNode(t)
	w.see(daemonPod("agent", "n", 200))
	w.join(makeNode("n").Taints([]v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}))
	w.expect(makePod("tolerant", 900), "n", admitted)
}

func TestABoundDaemonSetPodIsNotCountedTwiceAndIsOwedAgainInTheGapOfAnUpdate(t *testing.T) {
	w := owingNode(t)
	w.see(daemonPod("agent", "n", 200).Node("n"))
	w.expect(makePod("exact", 800), "n", admitted)
	w.pass(time.Hour)
	w.ForgetPod("agent-n", w.now)
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.expectWake(30 * time.Second)
}

func TestTheCostOfARealPodReplacesThePrediction(t *testing.T) {
	w := owingNode(t)
	w.see(daemonPod("agent", "elsewhere", 300).Node("elsewhere")) // a webhook added 100m
	w.expect(makePod("web", 701), "n", claims.Owed)
	w.expect(makePod("exact", 700), "n", admitted)
}

func TestDeletingTheDaemonSetWakesThePod(t *testing.T) {
	w := owingNode(t)
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.ForgetDaemonSet("agent", w.now)
	w.expectWake(reviewDelay)
}

func TestADebtToALowerPriorityIsOnlyAHold(t *testing.T) {
	w := owingNode(t)
	urgent := makePod("urgent", 900).Priority(10)
	w.expect(urgent, "n", claims.OwedToLowerPriority)
	w.expectWake(5 * time.Second)
	w.expect(urgent, "n", admitted)
}

func TestDaemonSetAndCriticalPodsAreNeverHeldOrCharged(t *testing.T) {
	w := newWorld(t, "")
	w.daemonSet("agent", makePod("", 200))
	w.join(makeNode("n"))
	w.see(makePod("rival", 500).SchedulerName("other"))
	w.expect(daemonPod("network", "n", 1000), "n", admitted)
	w.expect(makePod("dns", 1000).Priority(scheduling.SystemCriticalPriority), "n", admitted)
	w.expect(makePod("huge", 1001).Priority(scheduling.SystemCriticalPriority), "n", claims.Occupied)
}

func TestARefusalGivesTheKubeletsWordsAndWhoHoldsTheRoom(t *testing.T) {
	refusal := owingNode(t).try(makePod("web", 900), "n")
	got := refusal.Summary()
	want := "node(s) would reject a pod with OutOfcpu once owed system pods arrive"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	want = `the kubelet on n would say "OutOfcpu: Node didn't have enough resource: cpu, requested: 900, used: 200, capacity: 1000"; the room is held by DaemonSet ns/agent`
	if got := refusal.Detail(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADaemonSetPodDoesNotTakeRoomThatAHigherPriorityHasPreemptedFor(t *testing.T) {
	w := contestedNode(t)
	w.see(rival("preemptor", 900).Priority(10).NominatedNodeName("n"))
	w.expect(daemonPod("agent", "n", 200), "n", claims.Preemptor)
	w.expect(daemonPod("network", "n", 200).Priority(scheduling.SystemCriticalPriority), "n", admitted)
}
