package ledger

import (
	"testing"
	"time"
)

func TestANewNodeOwesWhatItsSiblingsRun(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	for _, name := range []string{"a", "b", "c"} {
		w.longUp(makeNode(name).Label(poolKey, "p"))
		w.see(mirrorPod("proxy", name, 100))
	}
	w.see(mirrorPod("one-off", "a", 500))
	w.join(makeNode("sibling").Label(poolKey, "p"))
	w.join(makeNode("stranger").Label(poolKey, "q"))
	w.join(makeNode("loner"))
	w.expect(makePod("exact", 900), "sibling", admitted)
	web := makePod("web", 901)
	w.expect(web, "stranger", admitted)
	w.expect(web, "loner", admitted)
	w.expect(web, "sibling", Owed)
	w.expectWake(2 * time.Minute)
	w.expect(web, "sibling", admitted)
	w.join(makeNode("sibling").Label(poolKey, "p").Unschedulable(true))
	w.join(makeNode("sibling").Label(poolKey, "p"))
	w.expect(web, "sibling", admitted)
}

func TestADeclaredStaticPodIsOwedUntilItsMirrorAppears(t *testing.T) {
	w := newWorld(t, `{"staticPods": [{"name": "proxy", "requests": {"cpu": "300m"}, "hostPorts": [{"port": 80}], "nodeSelector": {"matchLabels": {"edge": "yes"}}}]}`)
	w.join(makeNode("n").Label("edge", "yes"))
	w.expect(makePod("exact", 700), "n", admitted)
	w.expect(makePod("ingress", 1).HostPort(80), "n", Owed)
	w.expect(makePod("web", 900), "n", Owed)
	w.see(mirrorPod("proxy", "n", 100))
	w.expectWake(reviewDelay)
	w.expect(makePod("web", 900), "n", admitted)
}

func TestDeletingAMirrorPodFreesNothing(t *testing.T) {
	w := newWorld(t, "")
	w.longUp(makeNode("n"))
	w.see(mirrorPod("proxy", "n", 300))
	w.ForgetPod("proxy-n", w.now)
	w.expect(makePod("web", 800), "n", Owed)
	w.expectWake(2 * time.Minute)
}

func TestAnUnknownNodeIsHalfHeldWhileItSettles(t *testing.T) {
	w := newWorld(t, "")
	w.join(makeNode("n"))
	w.expect(makePod("small", 500), "n", admitted)
	w.expect(makePod("web", 501), "n", Settling)
	w.expectWake(3 * time.Second)
	w.expect(makePod("web", 501), "n", admitted)
}

func TestAMirrorPodEndsTheSettling(t *testing.T) {
	w := newWorld(t, "")
	w.join(makeNode("n"))
	w.expect(makePod("web", 900), "n", Settling)
	w.see(mirrorPod("proxy", "n", 100))
	w.expectWake(reviewDelay)
}

func TestHoldsOnNodeAfterNodeShareOneBudget(t *testing.T) {
	w := newWorld(t, "")
	web := makePod("web", 900)
	w.see(web)
	w.join(makeNode("first"))
	w.expect(web, "first", Settling)
	w.expectWake(3 * time.Second)
	w.join(makeNode("second"))
	w.expect(web, "second", Settling)
	w.expectWake(2 * time.Second)
	w.expect(web, "second", admitted)
}
