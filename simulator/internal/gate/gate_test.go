package gate_test

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/trace"
)

// ask sends a binding that is never stored, and says who answered what, and when.
func (w *world) ask(name string) string {
	start := w.engine.Elapsed()
	var took time.Duration
	w.api.ReviewBinding(w.pod(name), "a", func(error) { took = w.engine.Elapsed() - start })
	w.pass(2 * time.Second)
	last := w.reviews[len(w.reviews)-1]
	return fmt.Sprintf("%s: %s %s after %v", last.Identity, last.Outcome, last.Reason, took)
}

func TestWhoAnswersAfterAFault(t *testing.T) {
	const long = trace.Duration(time.Hour)
	for _, test := range []struct {
		fault trace.Fault
		after time.Duration
		want  string
	}{
		{fault: trace.Fault{Kind: trace.Crash, Replicas: trace.Standby, For: long}, want: "preadmit-gate-0: denied Unsupported after 0s"},
		{fault: trace.Fault{Kind: trace.Crash, For: long}, after: 9 * time.Second, want: ": unjudged no_answer after 0s"},
		{fault: trace.Fault{Kind: trace.Crash, For: long}, after: 11 * time.Second, want: "preadmit-gate-1: denied Unsupported after 0s"},
		{fault: trace.Fault{Kind: trace.Restart, For: long}, after: 1100 * time.Millisecond, want: "preadmit-gate-1: denied Unsupported after 0s"},
		{fault: trace.Fault{Kind: trace.Restart, For: long}, after: 400 * time.Millisecond, want: "preadmit-gate-0: denied Unsupported after 0s"},
		{fault: trace.Fault{Kind: trace.Freeze, For: long}, want: "preadmit-gate-0: unjudged no_answer after 1s"},
		{fault: trace.Fault{Kind: trace.CutOff, For: long}, want: "preadmit-gate-0: unjudged no_answer after 1s"},
		{fault: trace.Fault{Kind: trace.FailWrites, Replicas: trace.Both, For: long}, after: 6 * time.Second, want: "preadmit-gate-0: denied Unsupported after 0s"},
		{fault: trace.Fault{Kind: trace.FailWrites, Replicas: trace.Both, For: long}, after: 8 * time.Second, want: "preadmit-gate-0: unjudged not_leader after 0s"},
	} {
		w := newWorld(t, parse(t, node("a"), pod("web", "1", "os: {name: windows}")), true)
		w.gate.Strike(&test.fault)
		w.pass(test.after)
		if got := w.ask("web"); got != test.want {
			t.Errorf("%v after %s of the %s: got %q, want %q", test.after, test.fault.Kind, test.fault.Replicas, got, test.want)
		}
		w.gate.Close()
	}
}

func TestAFormerLeaderThatWakesOnAnOpenConnectionJudgesNothingAndHangsUp(t *testing.T) {
	w := newWorld(t, parse(t, node("a"), pod("web", "1", "os: {name: windows}")), true)
	defer w.gate.Close()
	w.ask("web")
	w.gate.Strike(&trace.Fault{Kind: trace.Freeze, For: trace.Duration(time.Minute)})
	w.pass(time.Minute)
	for _, want := range []string{"preadmit-gate-0: unjudged not_leader after 0s", "preadmit-gate-1: denied Unsupported after 0s"} {
		if got := w.ask("web"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAGateWhoseWatchIsBrokenStopsJudgingUntilItHasListedAgain(t *testing.T) {
	w := newWorld(t, parse(t, node("a"), pod("web", "1", "os: {name: windows}")), true)
	defer w.gate.Close()
	w.gate.Strike(&trace.Fault{Kind: trace.BreakWatch, For: trace.Duration(time.Minute)})
	w.api.UpdatePodStatus(w.pod("web"), func(status *v1.PodStatus) { status.Message = "unseen" })
	w.ask("web")
	w.pass(2 * time.Second)
	if got, want := w.ask("web"), "preadmit-gate-0: unjudged stale after 0s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	w.pass(time.Minute)
	if got, want := w.ask("web"), "preadmit-gate-0: denied Unsupported after 0s"; got != want {
		t.Errorf("after the fault, got %q, want %q", got, want)
	}
}

func TestAnUninstallReleasesParkedPodsAndParksNoMore(t *testing.T) {
	w := newWorld(t, parse(t, node("a")), true)
	defer w.gate.Close()
	create := func(name string) *v1.Pod {
		replica := parse(t, pod(name, "1", "os: {name: windows}"))[0].(*v1.Pod)
		replica.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}
		w.api.SubmitPod(replica, w.engine.Fail)
		w.pass(time.Second)
		return w.pod(name)
	}
	create("first")
	w.ask("first")
	if !marks.IsParked(create("second")) || !w.hasParkingWebhook {
		t.Fatal("the second pod is not parked")
	}
	w.gate.Strike(&trace.Fault{Kind: trace.Uninstall})
	w.pass(2 * time.Hour)
	if marks.IsParked(w.pod("second")) || marks.IsParked(create("third")) || w.hasParkingWebhook {
		t.Error("something is left")
	}
}
