package plugin_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

// sandboxed costs 100m more than it asks for, and 200m more once it has a status.
func sandboxed(pod *st.PodWrapper) *st.PodWrapper {
	return pod.Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")})
}

func TestRefusalsGroupInTheEventAndOneIsGivenInFull(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("a"), makeNode("b")}, func(c *cluster) {
		c.add(makeDaemonSet("agent", makePod("", 200)))
		c.add(makePod("web", 900).Obj())
		for _, want := range []string{
			"0/2 nodes are available: 2 node(s) would reject a pod with OutOfcpu once owed system pods arrive.",
			`the kubelet on a would say "OutOfcpu: Node didn't have enough resource: cpu, requested: 900, used: 200, capacity: 1000"`,
			"the room is held by DaemonSet default/agent",
		} {
			if got := c.refusal("web"); !strings.Contains(got, want) {
				c.Errorf("%q lacks %q", got, want)
			}
		}
	})
}

func TestAuditRefusesNothingAndWritesNothingMore(t *testing.T) {
	inCluster(t, `{"mode": "Audit"}`, []runtime.Object{makeNode("n")}, func(c *cluster) {
		c.add(makeDaemonSet("agent", makePod("", 200)))
		c.add(makePod("web", 900).Obj())
		c.expectOn("web", "n")
		if slices.ContainsFunc(c.client.Actions(), func(action clienttesting.Action) bool { return action.GetVerb() == "patch" }) {
			c.Error("the pod was patched")
		}
	})
}

func TestAPodIsWokenWhenADebtLapses(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
		c.add(makeDaemonSet("never-created", makePod("", 200)))
		c.add(makePod("web", 900).Obj())
		c.after(30*time.Second - time.Millisecond)
		c.expectOn("web", "")
		c.after(time.Millisecond)
		c.expectOn("web", "n")
	})
}

func TestAPodThatOnlyThePluginRefusedIsWokenWhenRoomIsFreed(t *testing.T) {
	shrunk := sandboxed(makePod("neighbour", 300)).Node("n").Obj()
	larger := makeNode("n")
	larger.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("1100m")
	for name, free := range map[string]func(clienttesting.ObjectTracker) error{
		"a neighbour is deleted": func(api clienttesting.ObjectTracker) error { return api.Delete(podsResource, namespace, "neighbour") },
		"a neighbour shrinks":    func(api clienttesting.ObjectTracker) error { return api.Update(podsResource, shrunk, namespace) },
		"the node grows": func(api clienttesting.ObjectTracker) error {
			return api.Update(v1.SchemeGroupVersion.WithResource("nodes"), larger, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "", []runtime.Object{makeNode("n"), sandboxed(makePod("neighbour", 400)).Node("n").Obj()}, func(c *cluster) {
				c.add(makePod("web", 500).Obj())
				c.after(10 * time.Second)
				c.expectOn("web", "")
				c.must(free(c.client.Tracker()))
				c.after(time.Second)
				c.expectOn("web", "n")
			})
		})
	}
}

func TestEventsThatFreeNoRoomCauseNoRetry(t *testing.T) {
	neighbour := sandboxed(makePod("neighbour", 400)).Node("n")
	inCluster(t, "", []runtime.Object{makeNode("n"), neighbour.Obj()}, func(c *cluster) {
		c.add(makePod("web", 500).Obj())
		// A retry would see the second node, and count it in the message.
		tooSmall := makeNode("tiny")
		tooSmall.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("100m")
		c.add(tooSmall)
		c.must(c.client.Tracker().Update(podsResource, neighbour.Phase(v1.PodRunning).Obj(), namespace))
		c.after(time.Minute)
		if got := c.refusal("web"); !strings.HasPrefix(got, "0/1 nodes") {
			c.Errorf("the pod was tried again: %s", got)
		}
	})
}

func TestOnlyATightFitCostsAnExtraWrite(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
		c.add(makePod("roomy", 400).Obj())
		c.add(makePod("tight", 400).Obj())
		c.expectOn("tight", "n")
		var patched []string
		for _, action := range c.client.Actions() {
			if patch, ok := action.(clienttesting.PatchAction); ok {
				patched = append(patched, patch.GetName())
			}
		}
		if !slices.Equal(patched, []string{"tight"}) {
			c.Errorf("patched %q, want only the tight pod", patched)
		}
	})
}

func TestPreBindSeesAPodThatLandedAfterReserve(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
		// The nomination is written between Reserve and PreBind.
		nominated := make(chan struct{})
		once := sync.Once{}
		c.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			once.Do(func() { <-nominated })
			return false, nil, nil
		})
		c.add(makePod("web", 600).Obj())
		c.add(makePod("intruder", 600).Node("n").Obj())
		close(nominated)
		c.after(time.Minute)
		c.expectOn("web", "")
	})
}

func TestAPodThatTheGateDeniesTriesAnotherNodeAndThenTheSameAgain(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("a"), makeNode("b"), makeNode("worst"), makePod("filler", 200).Node("worst").Obj()}, func(c *cluster) {
		var tried []string
		c.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			node := action.(clienttesting.CreateAction).GetObject().(*v1.Binding).Target.Name
			tried = append(tried, node)
			return len(tried) <= 3, nil, errors.New("denied the request: preadmit keeps this pod off node " + node + ": full")
		})
		c.add(makePod("web", 100).Obj())
		c.after(time.Minute)
		if len(tried) != 4 || tried[0] == tried[1] || tried[2] != "worst" || tried[3] == "worst" {
			c.Errorf("tried %q, want each node once and then a good one again", tried)
		}
	})
}

func TestAFailedBindingGivesItsRoomBack(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
		c.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			doomed := action.(clienttesting.CreateAction).GetObject().(*v1.Binding).Name == "doomed"
			return doomed, nil, errors.New("denied")
		})
		c.add(makePod("doomed", 500).Obj())
		c.add(makePod("web", 1000).Obj())
		c.expectOn("web", "n")
	})
}

func TestPodsAreSignedSoThatBatchingStaysOn(t *testing.T) {
	// Upstream signs no pod under its default spreading.
	p := profile(t, ours, "")
	p.Plugins.MultiPoint.Enabled = slices.DeleteFunc(p.Plugins.MultiPoint.Enabled, func(p schedconfig.Plugin) bool { return p.Name == "PodTopologySpread" })
	s, err := newScheduler(t.Context(), fake.NewSimpleClientset(), scheduler.WithProfiles(p))
	if err != nil {
		t.Fatal(err)
	}
	sign := func(pod *st.PodWrapper) string { return string(s.Profiles[ours].SignPod(t.Context(), pod.Obj())) }
	web := sign(makePod("web", 500))
	if web == "" || web != sign(makePod("twin", 500)) {
		t.Errorf("alike pods have the signatures %q and %q", web, sign(makePod("twin", 500)))
	}
	// Stock filters cannot tell these apart, but a kubelet can.
	if web == sign(sandboxed(makePod("sandboxed", 400))) {
		t.Error("a pod with overhead has the signature of one without")
	}
}

func TestBadArgumentsStopStartUp(t *testing.T) {
	for want, option := range map[string]scheduler.Option{
		"KubeletAdmissionArgs: maxHolds: unknown field": scheduler.WithProfiles(profile(t, "a", `{"maxHolds": "1s"}`)),
		"must give the plugin the same arguments":       scheduler.WithProfiles(profile(t, "a", ""), profile(t, "b", `{"maxHold": "1s"}`)),
	} {
		if _, err := newScheduler(t.Context(), fake.NewSimpleClientset(), option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAuditSaysWhatItWouldHaveRefused(t *testing.T) {
	for milliCPU, want := range map[int]bool{800: false, 801: true} {
		inCluster(t, `{"mode": "Audit"}`, []runtime.Object{makeNode("n")}, func(c *cluster) {
			c.add(makeDaemonSet("agent", makePod("", 200)))
			c.add(makePod("web", milliCPU).Obj())
			if got := c.hasEvent("Warning WouldRefuse"); got != want {
				c.Errorf("for a pod of %dm, it warned: %t", milliCPU, got)
			}
		})
	}
}

// The scheduler adds a nominated pod to the node before it calls Filter.
func TestOurOwnNominatedPodCountsAsItsKubeletWill(t *testing.T) {
	for milliCPU, want := range map[int]string{400: "n", 450: ""} {
		inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
			nominated := sandboxed(makePod("nominated", 400)).Priority(10).NominatedNodeName("n")
			c.add(nominated.SchedulingGates([]string{"quota"}).Obj())
			c.add(makePod("web", milliCPU).Obj())
			c.expectOn("web", want)
		})
	}
}

func TestANodeThatCannotRunThePodIsNotWorthPreemptingOn(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n"), makePod("bystander", 1000).Node("n").Obj()}, func(c *cluster) {
		windows := makePod("windows", 100).Priority(10)
		windows.Spec.OS = &v1.PodOS{Name: v1.Windows}
		c.add(windows.Obj())
		c.after(10 * time.Second)
		c.expectOn("windows", "")
		if c.pod("bystander") == nil {
			c.Error("the bystander was preempted for nothing")
		}
	})
}

func TestAPodThatOnlyThePluginRefusesGetsAnEvent(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("n")}, func(c *cluster) {
		windows := makePod("windows", 100)
		windows.Spec.OS = &v1.PodOS{Name: v1.Windows}
		c.add(windows.Obj())
		if !strings.Contains(c.refusal("windows"), "would reject a pod with PodOSNotSupported") || !c.hasEvent("Warning KeptPending") {
			c.Errorf("the refusal is %q, or has no event", c.refusal("windows"))
		}
	})
}
