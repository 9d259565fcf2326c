package plugin_test

// These tests call the extension points one by one, to reach orders of events that a whole scheduler makes rare.

import (
	"strings"
	"testing"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/preadmit/preadmit/pkg/plugin"
)

type extensionPoints interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.ReservePlugin
}

// onOneNode returns the plugin of a scheduler that has node-0, with 32 CPUs. Its clock stands still.
func onOneNode(t *testing.T) extensionPoints {
	t.Helper()
	factory := plugin.NewFactory(plugin.WithClock(testingclock.NewFakeClock(time.Now())))
	return newBench(t, profile(t, ours, ""), factory, 1, 0, 0).plugin.(extensionPoints)
}

func TestReserveRefusesRoomThatHasGoneSinceFilter(t *testing.T) {
	pl := onOneNode(t)
	for _, step := range []struct {
		pod  string
		want fwk.Code
	}{
		{pod: "first", want: fwk.Success},
		{pod: "second", want: fwk.Unschedulable},
	} {
		pod := makePod(step.pod, 20000).Obj()
		state := framework.NewCycleState()
		if _, status := pl.PreFilter(t.Context(), state, pod, nil); !status.IsSuccess() {
			t.Fatal(status)
		}
		status := pl.Reserve(t.Context(), state, pod, "node-0")
		if status.Code() != step.want {
			t.Errorf("%s: got %v, want %v", step.pod, status, step.want)
		}
	}
}

func TestABoundPodThatIsQueuedForItsResizeIsLeftAlone(t *testing.T) {
	pl := onOneNode(t)
	pod := makePod("growing", 64000).Node("node-0").Obj()
	state := framework.NewCycleState()
	if _, status := pl.PreFilter(t.Context(), state, pod, nil); !status.IsSkip() {
		t.Errorf("PreFilter gives %v", status)
	}
	if status := pl.Reserve(t.Context(), state, pod, "node-0"); !status.IsSuccess() {
		t.Errorf("Reserve gives %v", status)
	}
}

func TestFilterWithoutPreFilterSaysHowToMendTheProfile(t *testing.T) {
	status := onOneNode(t).Filter(t.Context(), framework.NewCycleState(), makePod("web", 100).Obj(), framework.NewNodeInfo())
	if status.Code() != fwk.Error || !strings.Contains(status.Message(), "enable it under multiPoint") {
		t.Errorf("got %v", status)
	}
}
