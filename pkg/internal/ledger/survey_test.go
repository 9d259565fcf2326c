package ledger

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
)

// sandboxed costs 100m more than it asks for, and up to 1.37 another 100m once it has a status.
func sandboxed(name string, milliCPU int) *st.PodWrapper {
	return makePod(name, milliCPU).Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")})
}

// Karpenter empties several nodes at once. Three of these pods seem to fit one node, and up to 1.37 only two do.
func TestNodesAreKeptIfTheirPodsOnlyFitElsewhereOneAtATime(t *testing.T) {
	for kubelet, want := range map[string]int{"v1.37.0": 2, "v1.38.0": 0} {
		w := newWorld(t, "")
		for _, name := range []string{"a", "b", "c"} {
			node := makeNode(name)
			node.Status.NodeInfo.KubeletVersion = kubelet
			w.longUp(node)
			w.see(sandboxed("on-"+name, 230).Node(name))
		}
		if got := w.Survey(w.now).Needed(survey.Keeping{Most: 10}); len(got) != want {
			t.Errorf("%s: %d nodes are kept, want %d", kubelet, len(got), want)
		}
	}
}

func TestAPlaceholderIsJustLargerThanTheRoomThatSeemsFree(t *testing.T) {
	w := contestedNode(t)
	w.see(sandboxed("neighbour", 400).Node("n"))
	shortage := w.Survey(w.now).ShortageOf(survey.NewPod(makePod("web", 450).Obj(), false))
	if shortage == nil || !shortage.Phantom || shortage.Size.Request(v1.ResourceCPU) != 501 {
		t.Fatalf("got %+v", shortage)
	}
	if fits := w.Survey(w.now).ShortageOf(survey.NewPod(makePod("small", 400).Obj(), false)); fits != nil {
		t.Errorf("a pod that fits has the shortage %+v", fits)
	}
}

func TestADeniedPodIsSentToTheEmptiestNodeThatItsSchedulerHasNotPassedOver(t *testing.T) {
	w := newWorld(t, "")
	for name, used := range map[string]int{"denied": 0, "empty": 0, "half": 500, "full": 950} {
		w.longUp(makeNode(name))
		w.see(makePod("on-"+name, used).Node(name))
	}
	w.longUp(makeNode("cordoned").Unschedulable(true))
	w.longUp(makeNode("tainted").Taints([]v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}))
	web := survey.NewPod(makePod("web", 100).Obj(), false)
	var passedOver []string
	for _, want := range []string{"empty", "half", ""} {
		if got := w.Survey(w.now).Elsewhere(web, "denied", passedOver); got != want {
			t.Fatalf("after %q, got %q, want %q", passedOver, got, want)
		}
		passedOver = append(passedOver, want)
	}
}
