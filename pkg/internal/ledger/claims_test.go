package ledger

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
)

func TestAMarginIsKeptFromAllButSystemPods(t *testing.T) {
	w := newWorld(t, `{"kubelets": [{"margin": {"cpu": "100m"}}]}`)
	w.longUp(makeNode("n"))
	w.expect(makePod("exact", 900), "n", admitted)
	w.expect(makePod("web", 901), "n", claims.Margin)
	w.expect(daemonPod("agent", "n", 1000), "n", admitted)
}

func TestAPodWaitsForTheKubeletToSeeTheChangeThatItNeeds(t *testing.T) {
	for name, before := range map[string]*st.NodeWrapper{
		"a label": makeNode("n"),
		"a taint": makeNode("n").Label("disk", "fast").Taints([]v1.Taint{{Key: "repair", Effect: v1.TaintEffectNoExecute}}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			w.longUp(before)
			w.join(makeNode("n").Label("disk", "fast"))
			web := makePod("web", 100).NodeSelector(map[string]string{"disk": "fast"})
			w.expect(web, "n", claims.KubeletLag)
			w.expectWake(time.Second)
			w.expect(web, "n", admitted)
		})
	}
}

func replicated(pod *st.PodWrapper) *st.PodWrapper {
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "rs", Controller: new(true)}}
	return pod
}

func TestAFailedPodsReplacementWaitsForTheReason(t *testing.T) {
	w := contestedNode(t)
	w.see(replicated(makePod("failed", 100)).Node("n"))
	w.LosePod("failed", w.now)
	w.expect(makePod("stranger", 900), "n", admitted)
	w.expect(replicated(makePod("replacement", 100)), "n", claims.Displaced)
	w.expectWake(time.Second)
}

func TestTheRoomOfAKubeletsVictimIsHeldUntilAMirrorPodShows(t *testing.T) {
	w := contestedNode(t)
	w.see(makePod("victim", 600).Node("n"))
	w.LosePod("victim", w.now)
	w.Fail(learn.Failure{UID: "victim", Node: "n", Preempted: true, At: w.now}, w.now)
	w.pass(2 * time.Second)
	w.expect(makePod("web", 600), "n", claims.Displaced)
	w.see(mirrorPod("proxy", "n", 100))
	w.expect(makePod("web", 600), "n", admitted)
}

func TestTheSuccessorOfAnotherSchedulersPodGoesFirst(t *testing.T) {
	w := contestedNode(t)
	w.see(replicated(rival("old", 600)).Node("n"))
	w.ForgetPod("old", w.now)
	w.expect(makePod("web", 600), "n", claims.OtherScheduler)
	w.expectWake(250 * time.Millisecond)
}

func TestAnUnseenDebtIsReportedWhicheverWatchIsFirst(t *testing.T) {
	for _, failedWatchFirst := range []bool{false, true} {
		w := poolOf(t, "a")
		var facts []learn.Fact
		w.OnLearn(func(fact learn.Fact) {
			w.Own(ours) // this needs the lock
			facts = append(facts, fact)
		})
		doomed := makePod("doomed", 600)
		w.see(on(doomed, "a"))
		steps := []func(){
			func() { w.LosePod("doomed", w.now) },
			func() { w.Fail(w.failure(doomed, "a", "OutOfcpu", outOfCPU(600, 500)), w.now) },
		}
		if failedWatchFirst {
			slices.Reverse(steps)
		}
		for _, step := range steps {
			step()
		}
		if len(facts) != 1 || facts[0].Amount != 500 || !facts[0].Until.Equal(w.now.Add(30*time.Second)) {
			t.Errorf("failed watch first %t: got %+v", failedWatchFirst, facts)
		}
	}
}
