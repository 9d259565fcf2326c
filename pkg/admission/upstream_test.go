package admission_test

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"

	"github.com/preadmit/preadmit/pkg/admission"
)

// TestMain sets defaults, which -rapid.seed and -rapid.checks override.
func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type verdict struct{ reason, message string }

func verdictOf(rejection *admission.Rejection) verdict {
	if rejection == nil {
		return verdict{}
	}
	return verdict{reason: rejection.Reason, message: rejection.Message()}
}

// hugepagesLast fixes the order of scalar shortages, which upstream leaves to a map.
type hugepagesLast struct{}

func (hugepagesLast) HandleAdmissionFailure(_ context.Context, _ *v1.Pod, reasons []lifecycle.PredicateFailureReason, _ lifecycle.Operation) ([]lifecycle.PredicateFailureReason, error) {
	index := func(name v1.ResourceName) int {
		return slices.IndexFunc(reasons, func(r lifecycle.PredicateFailureReason) bool { return r.GetReason() == "Insufficient "+string(name) })
	}
	h := index(hugepages)
	g := index(gpu)
	if h >= 0 && h < g {
		reasons[h], reasons[g] = reasons[g], reasons[h]
	}
	return reasons, nil
}

func kubeletVerdict(node *v1.Node, pod *v1.Pod, others []*v1.Pod) verdict {
	handler := lifecycle.NewPredicateAdmitHandler(
		func(context.Context, bool) (*v1.Node, error) { return node.DeepCopy(), nil },
		hugepagesLast{},
		func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil })
	result := handler.Admit(context.Background(), &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: lifecycle.AddOperation})
	return verdict{reason: result.Reason, message: result.Message}
}

func drawBooks(t *rapid.T, node *v1.Node, most int) (ours admission.Node, theirs []*v1.Pod) {
	ours = admission.NewNode(node, admission.CountsOverheadTwice(node.Status.NodeInfo.KubeletVersion))
	for range rapid.IntRange(0, most).Draw(t, "neighbours") {
		n := drawNeighbour(t)
		ours.AddBound(admission.NewPod(n.inAPI))
		theirs = append(theirs, n.inKubelet)
	}
	return ours, theirs
}

func TestAdmitGivesUpstreamsVerdictReasonAndNumbers(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		node := drawNode(t)
		pod := drawPod(t)
		ours, theirs := drawBooks(t, node, 4)
		got := verdictOf(ours.Admit(admission.NewPod(pod), nil))
		want := kubeletVerdict(node, pod, theirs)
		if got != want {
			t.Fatalf("got %q, the kubelet says %q", got, want)
		}
		seen[want.reason]++
	})
	for _, reason := range []string{"", "OutOfpods", "OutOfcpu", "OutOfmemory", "OutOfephemeral-storage", "OutOf" + string(hugepages), "OutOf" + string(gpu), "NodePorts"} {
		if seen[reason] < 5 {
			t.Errorf("only %d cases had the verdict %q; the generator no longer covers it", seen[reason], reason)
		}
	}
}

// rejectsInSomeOrder lets each pod settle before the next arrives, which is the worst case.
func rejectsInSomeOrder(node *v1.Node, settled, arriving []*v1.Pod) bool {
	for i, pod := range arriving {
		rest := slices.Delete(slices.Clone(arriving), i, i+1)
		if kubeletVerdict(node, pod, settled) != (verdict{}) ||
			rejectsInSomeOrder(node, append(slices.Clone(settled), withStatus(pod, pod)), rest) {
			return true
		}
	}
	return false
}

func TestAdmitRefusesExactlyWhenSomeArrivalOrderHasARejection(t *testing.T) {
	onlyOrderMatters := 0
	rapid.Check(t, func(t *rapid.T) {
		node := drawNode(t)
		ours, theirs := drawBooks(t, node, 1)
		var flying []*v1.Pod
		var expected []admission.Arrival
		for range 3 {
			pod := drawPod(t)
			refused := ours.Admit(admission.NewPod(pod), expected) != nil
			if want := rejectsInSomeOrder(node, theirs, append(slices.Clone(flying), pod)); refused != want {
				t.Fatalf("refused is %v, but a rejection in some order is %v", refused, want)
			}
			if refused {
				settled := slices.Clone(theirs)
				for _, other := range flying {
					settled = append(settled, withStatus(other, other))
				}
				if kubeletVerdict(node, pod, settled) == (verdict{}) {
					onlyOrderMatters++
				}
				continue
			}
			flying = append(flying, pod)
			if rapid.Bool().Draw(t, "reserved") {
				ours.AddInFlight(admission.NewPod(pod))
			} else {
				expected = append(expected, admission.Arrival{Pod: admission.NewPod(pod), Copies: 1})
			}
		}
	})
	if onlyOrderMatters == 0 {
		t.Error("no case was refused for another pod's sake; the generator no longer covers that")
	}
}
