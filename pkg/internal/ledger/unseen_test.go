package ledger

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
)

func outOfCPU(requested, used int) string {
	return fmt.Sprintf("Node didn't have enough resource: cpu, requested: %d, used: %d, capacity: 1000", requested, used)
}

// withHiddenPod has node a run 300m that the API shows, and learn of 500m that it does not.
func withHiddenPod(t *testing.T, failedWatchFirst bool) *world {
	t.Helper()
	w := poolOf(t, "a")
	burst := []*st.PodWrapper{makePod("p0", 300), makePod("p1", 300), makePod("p2", 300)}
	for _, pod := range burst {
		if failedWatchFirst && pod != burst[0] {
			w.Fail(w.failure(pod, "a", "OutOfcpu", outOfCPU(300, 800)), w.now)
		}
		w.see(on(pod, "a"))
	}
	for _, pod := range burst[1:] {
		w.LosePod(pod.GetUID(), w.now)
		if !failedWatchFirst {
			want := claims.Unseen
			if pod == burst[1] {
				want = claims.Occupied
			}
			w.expect(makePod("meanwhile", 700), "a", want)
			w.Fail(w.failure(pod, "a", "OutOfcpu", outOfCPU(300, 800)), w.now)
		}
	}
	w.ForgetPod("meanwhile", w.now)
	w.admit(burst[0])
	return w
}

func TestWhatTheKubeletCountsBeyondTheAPIIsOwed(t *testing.T) {
	for _, failedWatchFirst := range []bool{false, true} {
		w := withHiddenPod(t, failedWatchFirst)
		w.expect(makePod("fits", 200), "a", admitted)
		w.expect(makePod("next", 201), "a", claims.Unseen)
		w.expectWake(30 * time.Second)

		probe := makePod("probe", 300)
		w.place(probe, "a")
		w.expect(makePod("next", 201), "a", claims.Unseen)
		w.admit(probe)
		w.expect(makePod("next", 400), "a", admitted)
	}
}

func TestAMirrorPodPaysOffWhatWasUnseen(t *testing.T) {
	w := withHiddenPod(t, false)
	w.see(mirrorPod("etcd", "a", 500))
	w.expect(makePod("fits", 200), "a", admitted)
}

func TestFailingYourOwnPodClosesNothing(t *testing.T) {
	const gpu = "example.com/gpu"
	withGPUs := func(pod *st.PodWrapper, n string) *st.PodWrapper { return pod.Req(map[v1.ResourceName]string{gpu: n}) }
	withPort := func(pod *st.PodWrapper) *st.PodWrapper {
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}}
		return pod
	}
	for _, test := range []struct {
		name              string
		accomplice, pod   *st.PodWrapper
		reason, message   string
		accompliceShrinks bool
	}{
		{"too large", makePod("x", 900), makePod("y", 5000), "OutOfcpu", outOfCPU(5000, 900), false},
		{"beside a pod that shrinks", makePod("x", 900), makePod("y", 5000), "OutOfcpu", outOfCPU(5000, 900), true},
		{"a port that is held", withPort(makePod("x", 1)), withPort(makePod("y", 1)), "NodePorts", "Predicate NodePorts failed", false},
		{"too many devices", makePod("x", 1), withGPUs(withGPUs(makePod("y", 1), "2"), "1"), "UnexpectedAdmissionError",
			"Allocate failed due to requested number of devices unavailable for " + gpu + ". Requested: 1, Available: 0, which is unexpected", false},
		{"the wrong OS", makePod("x", 1), makePod("y", 1), "PodOSNotSupported", "", false},
		{"a reason that nobody knows", makePod("x", 1), makePod("y", 1), "SomethingNew", "", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, "")
			node := makeNode("a")
			node.Status.Allocatable[gpu] = resource.MustParse("2")
			w.longUp(node)
			w.admit(test.accomplice)
			w.see(on(test.pod, "a"))
			// The evidence is gone before the rejection is seen.
			if test.accompliceShrinks {
				w.admit(makePod("x", 0))
			} else {
				w.ForgetPod("x", w.now)
			}
			w.reject(test.pod, "a", test.reason, test.message)
			w.expect(withGPUs(withPort(makePod("y", 1000).UID("victim")), "2"), "a", admitted)
		})
	}
}

func TestAPortThatNoVisiblePodHoldsIsLearned(t *testing.T) {
	w := poolOf(t, "a")
	pod := func(name string, port int32) *st.PodWrapper { return makePod(name, 1).HostPort(port) }
	w.place(pod("first", 80), "a")
	w.reject(pod("first", 80), "a", "NodePorts", "Predicate NodePorts failed")
	w.expect(pod("next", 80), "a", claims.Learned)
	w.expect(pod("other", 81), "a", admitted)
}

func TestPodsThatNoReportShowsKeepTheirZone(t *testing.T) {
	const gpu = "example.com/gpu"
	w := newWorld(t, "")
	node := makeNode("a")
	node.Status.Allocatable[gpu] = resource.MustParse("6")
	w.longUp(node)
	pod := func(name string) *st.PodWrapper { return makePod(name, 1).Req(map[v1.ResourceName]string{gpu: "2"}) }
	report := func(available ...string) {
		var zones []admission.Zone
		for _, n := range available {
			zones = append(zones, admission.Zone{Allocatable: v1.ResourceList{gpu: resource.MustParse("3")}, Available: v1.ResourceList{gpu: resource.MustParse(n)}})
		}
		w.SetTopology("a", admission.NewTopology(false, zones), w.now)
	}
	report("3", "3")
	w.place(pod("bound"), "a")
	report("1", "3") // it is counted once, whether or not its status has come
	if _, refusal := w.reserve(pod("in-flight"), "a"); refusal != nil {
		t.Fatal(refusal.Detail())
	}
	w.expect(pod("third"), "a", claims.Misaligned)
	w.admit(pod("bound"))
	w.admit(pod("in-flight"))
	w.expect(pod("third"), "a", claims.Misaligned)

	w.ForgetPod("bound", w.now)
	w.expect(pod("third"), "a", claims.KubeletLag)
	report("3", "1")
	w.expectWake(reviewDelay)
	w.expect(pod("third"), "a", admitted)
}
