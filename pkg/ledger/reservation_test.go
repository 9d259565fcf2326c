package ledger

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

func TestAReservationHoldsRoomOnceUntilItEnds(t *testing.T) {
	w := contestedNode(t)
	if tight, refusal := w.reserve(makePod("a", 400), "n"); tight || refusal != nil {
		t.Fatalf("with room for another, got tight %v and %v", tight, refusal)
	}
	if tight, refusal := w.reserve(makePod("b", 400), "n"); !tight || refusal != nil {
		t.Fatalf("with room for no other, got tight %v and %v", tight, refusal)
	}
	w.expect(makePod("c", 201), "n", Occupied)
	w.see(makePod("a", 400).Node("n"))
	w.expect(makePod("c", 200), "n", admitted)
	w.Unreserve("b", w.now)
	w.expect(makePod("c", 600), "n", admitted)
}

func TestRecheckSeesWhatLandedSinceReserve(t *testing.T) {
	w := contestedNode(t)
	web := makePod("web", 600)
	candidate := w.Begin(web.Obj(), admission.NewPod(web.Obj()), w.now)
	w.Reserve(candidate, makePod("web", 600).Node("n").Obj(), "n", w.now)
	if refusal := w.Recheck(candidate, "n", w.now); refusal != nil {
		t.Fatalf("the pod is in its own way: %s", refusal.Detail())
	}
	w.see(rival("r", 500).Node("n"))
	if refusal := w.Recheck(candidate, "n", w.now); refusal == nil || refusal.Cause != Occupied {
		t.Fatalf("got %v", refusal)
	}
}

func TestAPodThatMustArriveLastWaitsForTheBindingAhead(t *testing.T) {
	w := contestedNode(t)
	_, _ = w.reserve(makePod("ahead", 500), "n")
	sandboxed := makePod("sandboxed", 400).Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")})
	w.expect(sandboxed, "n", ArrivalOrder)
	w.see(makePod("ahead", 500).Node("n"))
	w.expectWake(reviewDelay)
	w.expect(sandboxed, "n", admitted)
}

// After a broken watch, a relist may show only that the pod is gone, or is elsewhere.
func TestAReservationEndsThoughItsBindingIsNeverSeen(t *testing.T) {
	w := contestedNode(t)
	_, _ = w.reserve(makePod("gone", 500), "n")
	_, _ = w.reserve(makePod("moved", 500), "n")
	w.ForgetPod("gone", w.now)
	w.see(makePod("moved", 500).Node("elsewhere"))
	w.expect(makePod("web", 1000), "n", admitted)
}

func TestAPreemptorIsNotRefusedAtReserveForAVictimThatHasJustGone(t *testing.T) {
	w := contestedNode(t)
	w.see(makePod("victim", 1000).Node("n"))
	if tight, refusal := w.reserve(makePod("preemptor", 100).NominatedNodeName("n"), "n"); !tight || refusal != nil {
		t.Errorf("got tight %v and %v, want it left to Recheck", tight, refusal)
	}
}

func TestAWakeIsRepeatedUntilThePodIsTriedButNotForEver(t *testing.T) {
	w := owingNode(t)
	w.expect(makePod("web", 900), "n", Owed)
	w.expectWake(30 * time.Second)
	for range mostWakes - 1 {
		w.expectWake(wakeInterval)
	}
	if next := w.NextDue(); !next.IsZero() {
		t.Errorf("another wake is due at %v", next)
	}
}

func TestNothingIsLeftOnceEveryObjectIsGone(t *testing.T) {
	for seed := range uint64(200) {
		w, random := newWorld(t, ""), rand.New(rand.NewPCG(seed, 0))
		var pods []types.UID
		for step := range 100 {
			name, node := fmt.Sprint("pod", step), fmt.Sprint("node", random.IntN(3))
			pod := makePod(name, 100*random.IntN(8))
			pods = append(pods, pod.GetUID())
			switch random.IntN(10) {
			case 0, 1:
				w.join(makeNode(node).Label(poolKey, fmt.Sprint(random.IntN(2))))
			case 2:
				w.ForgetNode(node, w.now)
			case 3:
				w.daemonSet("agent", makePod("", 100))
				w.see(daemonPod("agent", node, 100).UID(name))
			case 4:
				w.see(mirrorPod("proxy", node, 100).UID(name))
			case 5:
				w.see(pod.SchedulerName("other"))
			case 6:
				w.ForgetPod(pods[random.IntN(len(pods))], w.now)
			default:
				w.see(pod)
				_, _ = w.reserve(pod, node)
			}
			w.pass(time.Duration(random.IntN(500)) * time.Millisecond)
			w.Due(w.now)
		}
		for _, uid := range pods {
			w.ForgetPod(uid, w.now)
		}
		for i := range 3 {
			w.ForgetNode(fmt.Sprint("node", i), w.now)
		}
		w.ForgetDaemonSet("agent", w.now)
		w.flights.prune(w.now.Add(burstGap))
		if left := [...]int{len(w.accounts), len(w.pods), len(w.pools), len(w.daemonSets), len(w.flights.byShape), len(w.holdClocks), len(w.waits), len(w.reservations), len(w.unchecked)}; left != [9]int{} {
			t.Fatalf("seed %d: accounts, pods, pools, DaemonSets, flights, hold clocks, waits, reservations and unchecked accounts left: %v", seed, left)
		}
	}
}
