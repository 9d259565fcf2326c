package ledger

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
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
	w.expect(web, "sibling", claims.Owed)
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
	w.expect(makePod("ingress", 1).HostPort(80), "n", claims.Owed)
	w.expect(makePod("web", 900), "n", claims.Owed)
	w.see(mirrorPod("proxy", "n", 100))
	w.expectWake(reviewDelay)
	w.expect(makePod("web", 900), "n", admitted)
}

func TestDeletingAMirrorPodFreesNothing(t *testing.T) {
	w := newWorld(t, "")
	w.longUp(makeNode("n"))
	w.see(mirrorPod("proxy", "n", 300))
	w.ForgetPod("proxy-n", w.now)
	w.expect(makePod("web", 800), "n", claims.Owed)
	w.expectWake(2 * time.Minute)
}

func TestAnUnknownNodeIsHalfHeldWhileItSettles(t *testing.T) {
	w := newWorld(t, "")
	w.join(makeNode("n"))
	w.expect(makePod("small", 500), "n", admitted)
	w.expect(makePod("web", 501), "n", claims.Settling)
	w.expectWake(3 * time.Second)
	w.expect(makePod("web", 501), "n", admitted)
}

func TestAMirrorPodEndsTheSettling(t *testing.T) {
	w := newWorld(t, "")
	w.join(makeNode("n"))
	w.expect(makePod("web", 900), "n", claims.Settling)
	w.see(mirrorPod("proxy", "n", 100))
	w.expectWake(reviewDelay)
}

func TestHoldsOnNodeAfterNodeShareOneBudget(t *testing.T) {
	w := newWorld(t, "")
	web := makePod("web", 900)
	w.see(web)
	w.join(makeNode("first"))
	w.expect(web, "first", claims.Settling)
	w.expectWake(3 * time.Second)
	w.join(makeNode("second"))
	w.expect(web, "second", claims.Settling)
	w.expectWake(2 * time.Second)
	w.expect(web, "second", admitted)
}

func TestNodesWithoutAPoolLabelLearnFromThoseOfTheSameRoleSizeAndTaints(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	w.longUp(makeNode("worker"))
	w.longUp(makeNode("master").Label("node-role.kubernetes.io/control-plane", ""))
	w.see(mirrorPod("proxy", "worker", 100))
	w.see(mirrorPod("etcd", "master", 500))
	w.join(makeNode("new").Taints([]v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}))
	w.join(makeNode("tainted").Taints([]v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}))
	w.join(makeNode("larger").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "2", v1.ResourcePods: "110"}))
	w.expect(makePod("exact", 900), "new", admitted)
	w.expect(makePod("web", 901), "new", claims.Owed)
	w.expect(makePod("web", 1000), "tainted", admitted)
	w.expect(makePod("web", 2000), "larger", admitted)
}

func TestOneOldNodesOwnStaticPodIsNotExpectedOfTheWholePool(t *testing.T) {
	w := newWorld(t, `{"settleTime": "0s"}`)
	for _, name := range []string{"a", "b", "c"} {
		w.longUp(makeNode(name))
	}
	w.see(mirrorPod("one-off", "a", 500))
	w.join(makeNode("new"))
	w.expect(makePod("web", 1000), "new", admitted)
}

func TestAPoolThatScalesFromZeroRemembersWhatItsLastNodeRan(t *testing.T) {
	for _, mirrorGoesFirst := range []bool{false, true} {
		w := newWorld(t, "")
		w.longUp(makeNode("last").Label(poolKey, "p"))
		w.see(mirrorPod("proxy", "last", 100))
		if mirrorGoesFirst {
			w.ForgetPod("proxy-last", w.now)
		}
		w.ForgetNode("last", w.now)
		w.ForgetPod("proxy-last", w.now)
		w.pass(24 * time.Hour)
		w.join(makeNode("first").Label(poolKey, "p"))
		w.expect(makePod("exact", 900), "first", admitted)
		w.expect(makePod("web", 901), "first", claims.Owed)
	}
}

func TestAPodIsWokenOnceADeletedMirrorPodIsNoLongerOwed(t *testing.T) {
	w := contestedNode(t)
	w.see(mirrorPod("proxy", "n", 300))
	w.expect(makePod("web", 800), "n", claims.Occupied)
	w.ForgetPod("proxy-n", w.now)
	w.expectWake(2 * time.Minute)
}

func TestADaemonSetPodIsChargedForAStaticPodOnlyBesideWorkloads(t *testing.T) {
	w := newWorld(t, `{"staticPods": [{"name": "proxy", "requests": {"cpu": "300m"}}]}`)
	w.daemonSet("agent", makePod("", 200))
	w.join(makeNode("n"))
	w.expect(daemonPod("agent", "n", 800), "n", admitted)
	w.see(makePod("preemptor", 700).Node("n"))
	w.expect(daemonPod("agent", "n", 200), "n", claims.Owed)
}
