package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/release"
	"github.com/preadmit/preadmit/simulator/trace"
)

func TestAPodIsBoundAfterTheLagACycleAndARequest(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("web", "1").Obj(), makePod("foreign", "1").SchedulerName("other").Obj())
		c.runUntil(time.Minute)
		c.expectBindings(binding{"web", "node", time.Second + firstAttempt})
	})
}

func TestASchedulerSeesOnlyWhatItsWatchHasDelivered(t *testing.T) {
	tests := []struct {
		name string
		// rivalAt is when another pod takes the whole node. Ours is created at one second.
		rivalAt time.Duration
		bound   bool
	}{
		{"a rival that came just before is seen", time.Second - time.Millisecond, false},
		{"one that came just after is not, though it is stored before the cycle", time.Second + time.Millisecond, true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			bothWays(t, func(c *cluster) {
				c.apply(makeNode("node", "4"))
				c.applyAt(test.rivalAt, makePod("rival", "4").Node("node").Obj())
				c.applyAt(time.Second, makePod("web", "1").Obj())
				c.runUntil(time.Minute)
				if bound := len(c.Bindings) == 1; bound != test.bound || len(c.Saw["web"]) > 0 {
					c.t.Errorf("got %+v", c.record)
				}
			})
		})
	}
}

func TestItsOwnPodsCountBeforeTheWatchShowsThem(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("a", "2").Obj(), makePod("b", "2").Obj(), makePod("c", "2").Obj())
		c.runUntil(time.Minute)
		c.expectBindings(binding{"a", "node", time.Second + firstAttempt}, binding{"b", "node", time.Second + firstAttempt + cycle})
		if !slices.Equal(c.Saw["b"], []string{"a"}) || !slices.Equal(c.Limits["c"], []string{"cpu"}) {
			c.t.Errorf("got %+v", c.record)
		}
	})
}

func TestAHigherPriorityGoesFirst(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("low", "4").Obj(), urgent(makePod("high", "4")))
		c.runUntil(time.Minute)
		c.expectBindings(binding{"high", "node", time.Second + firstAttempt})
	})
}

func TestAPendingPodIsWokenByWhatCouldMakeItFit(t *testing.T) {
	const later = 30 * time.Second
	tests := map[string]struct {
		change func(*cluster)
		node   string
	}{
		"a pod leaves": {func(c *cluster) { c.removeAt(later, "load") }, "node"},
		"a pod fails": {func(c *cluster) {
			c.engine.At(later, func() { c.api.UpdatePodStatus(c.pod("load"), func(s *v1.PodStatus) { s.Phase = v1.PodFailed }) })
		}, "node"},
		"a node joins": {func(c *cluster) { c.applyAt(later, makeNode("new", "4")) }, "new"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(c *cluster) {
				c.apply(makeNode("node", "4"), makePod("load", "4").Node("node").Obj())
				c.applyAt(time.Second, makePod("web", "1").Obj())
				test.change(c)

				c.runUntil(later - time.Second)
				conditions := c.pod("web").Status.Conditions
				if len(conditions) != 1 || conditions[0].Reason != v1.PodReasonUnschedulable || !strings.Contains(conditions[0].Message, "1 Insufficient cpu") {
					c.t.Errorf("while it waits, the pod has the conditions %+v", conditions)
				}
				c.runUntil(time.Minute)
				c.expectBindings(binding{"web", test.node, later + firstAttempt})
			})
		})
	}
}

func TestTheWitnessIsToldWhatLimitedAPod(t *testing.T) {
	tainted := func(name string) *v1.Node {
		node := makeNode(name, "4")
		node.Spec.Taints = []v1.Taint{{Key: "k", Effect: v1.TaintEffectNoSchedule}}
		return node
	}
	tests := []struct {
		name  string
		nodes []*v1.Node
		want  string
	}{
		{"no nodes", nil, "no node"},
		{"a taint", []*v1.Node{tainted("a")}, "untolerated taint"},
		{"a shortage, though more nodes have a taint", []*v1.Node{tainted("a"), tainted("b"), makeNode("c", "1")}, "cpu"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			bothWays(t, func(c *cluster) {
				for _, node := range test.nodes {
					c.apply(node.DeepCopy())
				}
				c.applyAt(time.Second, makePod("web", "2").Obj())
				c.runUntil(time.Minute)
				if got := c.Limits["web"]; len(got) == 0 || !strings.Contains(got[0], test.want) {
					c.t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}

func TestTheRateLimitSpacesBindingsAfterABurst(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.config.ClientConnection.QPS = 2
		c.config.ClientConnection.Burst = 2
		c.apply(makeNode("node", "4"))
		for _, name := range []string{"a", "b", "c", "d"} {
			c.applyAt(time.Second, makePod(name, "100m").Obj())
		}
		c.runUntil(time.Minute)
		first := time.Second + firstAttempt
		c.expectBindings(
			binding{"a", "node", first},
			binding{"b", "node", first + cycle},
			binding{"c", "node", first + 500*time.Millisecond},
			binding{"d", "node", first + time.Second},
		)
	})
}

func TestPodsThatFitNowhereUseUpTheRateToo(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.config.ClientConnection.QPS = 1
		c.config.ClientConnection.Burst = 1
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("a", "5").Obj(), makePod("b", "5").Obj(), makePod("c", "1").Obj())
		c.runUntil(time.Minute)
		c.expectBindings(binding{"c", "node", time.Second + firstAttempt + 2*time.Second})
	})
}

func TestADeniedPodBacksOffForLongerEachTime(t *testing.T) {
	bothWays(t, func(c *cluster) {
		webhook := c.denyFirst(6)
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("web", "4").Obj())
		c.runUntil(2 * time.Minute)
		if len(c.Bindings) != 1 || len(webhook.askedAt) != 7 {
			c.t.Fatalf("the webhook was asked at %v, and the bindings are %v", webhook.askedAt, c.Bindings)
		}
		// Upstream ends backoffs on whole seconds, so each may be up to a second off.
		for i, backoff := range []int{1, 2, 4, 8, 10, 10} {
			waited := webhook.askedAt[i+1] - webhook.askedAt[i]
			if (waited - time.Duration(backoff)*time.Second).Abs() > time.Second {
				c.t.Errorf("after denial %d the pod waited %v, want about %d s", i+1, waited, backoff)
			}
		}
	})
}

func TestADenialFreesTheRoomForAPodThatWaits(t *testing.T) {
	bothWays(t, func(c *cluster) {
		webhook := c.denyFirst(1)
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("denied", "4").Obj(), makePod("next", "4").Obj())
		c.runUntil(time.Minute)
		if len(c.Bindings) != 1 || c.Bindings[0].Pod != "next" || c.Bindings[0].At > webhook.askedAt[0]+2*(cycle+apiLatency) {
			c.t.Errorf("the denial was at %v, and the bindings are %v", webhook.askedAt[0], c.Bindings)
		}
	})
}

func TestAPodThatIsDeletedOnItsWayLeavesNoRoomTaken(t *testing.T) {
	for _, after := range []time.Duration{watchLag / 2, watchLag + cycle + apiLatency/2} {
		t.Run(after.String(), func(t *testing.T) {
			bothWays(t, func(c *cluster) {
				c.apply(makeNode("node", "4"))
				c.applyAt(time.Second, makePod("gone", "4").Obj())
				c.removeAt(time.Second+after, "gone")
				c.applyAt(10*time.Second, makePod("web", "4").Obj())
				c.runUntil(time.Minute)
				c.expectBindings(binding{"web", "node", 10*time.Second + firstAttempt})
			})
		})
	}
}

func TestAGatedPodWaitsUntilItsGateIsRemoved(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("web", "1").SchedulingGates([]string{"example.com/wait"}).Obj())
		c.engine.At(10*time.Second, func() {
			released := c.pod("web").DeepCopy()
			released.Spec.SchedulingGates = nil
			c.apply(released)
		})
		c.runUntil(time.Minute)
		c.expectBindings(binding{"web", "node", 10*time.Second + firstAttempt})
	})
}

func TestAPreemptorEvictsWhatItMustAndKeepsTheRoom(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(
			makeNode("cheap", "4"), makePod("victim", "3").Node("cheap").Obj(), urgent(makePod("peer", "1").Node("cheap")),
			makeNode("dear", "4"), makePod("one", "2").Node("dear").Obj(), makePod("two", "2").Node("dear").Obj(),
		)
		c.applyAt(time.Second, urgent(makePod("preemptor", "3")))
		c.runUntil(5 * time.Second)
		nominated := c.pod("preemptor").Status.NominatedNodeName
		if nominated != "cheap" || c.pod("victim").DeletionTimestamp == nil || len(c.Bindings) > 0 {
			c.t.Fatalf("the preemptor is nominated for %q after %+v", nominated, c.record)
		}

		// The victim's replacement is there when the room comes free.
		c.applyAt(9*time.Second, makePod("replacement", "3").Obj())
		c.removeAt(10*time.Second, "victim")
		c.runUntil(time.Minute)
		c.expectBindings(binding{"preemptor", "cheap", 10*time.Second + firstAttempt})
		if !slices.Equal(c.Victims, []string{"victim"}) {
			c.t.Errorf("the victims are %q", c.Victims)
		}
	})
}

// The status of a running pod includes its overhead. Only 1.37 adds the overhead to that again.
func TestOverheadIsCountedAsTheClustersReleaseDoes(t *testing.T) {
	for minor, fits := range map[release.Minor]bool{36: true, 37: false, 38: true} {
		t.Run(fmt.Sprint("1.", minor), func(t *testing.T) {
			bothWays(t, func(c *cluster) {
				c.config.Release = minor
				class := &nodev1.RuntimeClass{
					ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
					Handler:    "sandbox",
					Overhead:   &nodev1.Overhead{PodFixed: v1.ResourceList{"cpu": resource.MustParse("1")}},
				}
				sandboxed := makePod("sandboxed", "1").Node("node").Obj()
				sandboxed.Spec.RuntimeClassName = &class.Name
				c.apply(class, makeNode("node", "4"), sandboxed)
				c.engine.At(time.Second, func() {
					c.api.UpdatePodStatus(c.pod("sandboxed"), func(status *v1.PodStatus) {
						container := &c.pod("sandboxed").Spec.Containers[0]
						status.ContainerStatuses = []v1.ContainerStatus{{Name: container.Name, Resources: &container.Resources, AllocatedResources: container.Resources.Requests}}
						status.AllocatedResources = v1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("1Gi")}
						status.Resources = &v1.ResourceRequirements{Requests: status.AllocatedResources}
					})
				})
				c.applyAt(2*time.Second, makePod("web", "2").Obj())
				c.runUntil(time.Minute)
				if (len(c.Bindings) == 1) != fits {
					c.t.Errorf("got %+v", c.record)
				}
			})
		})
	}
}

func TestThePluginHoldsAPodBackButNotFromASketch(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.enablePlugin()
		c.apply(makeNode("node", "4"), makePod("load", "1").Node("node").Obj())
		windows := makePod("windows", "1").Obj()
		windows.Spec.OS = &v1.PodOS{Name: v1.Windows}
		c.applyAt(time.Second, windows)
		c.runUntil(time.Minute)
		if len(c.Bindings) > 0 || c.Held["windows"] != 3000 {
			c.t.Errorf("got %+v", c.record)
		}
		if got := c.scheduler.Sketch(v1.DefaultSchedulerName).FirstFit(c.pod("windows"), nil, nil); got != "node" {
			c.t.Errorf("stock filters find the node %q", got)
		}
	})
}

func TestASketchIsUndone(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"), makePod("load", "4").Node("node").Obj(), makePod("web", "3").Obj())
		c.runUntil(10 * time.Second)
		if c.scheduler.Sketch("other") != nil {
			c.t.Error("there is a sketch for a profile that the scheduler lacks")
		}
		sketch := c.scheduler.Sketch(v1.DefaultSchedulerName)
		web := c.pod("web")
		expectFit := func(when, want string) {
			c.t.Helper()
			if got := sketch.FirstFit(web, nil, nil); got != want {
				c.t.Errorf("%s, the pod fits %q, want %q", when, got, want)
			}
		}

		undo := sketch.Mark()
		expectFit("at first", "")
		sketch.AddNode(makeNode("extra", "4"))
		expectFit("with another node", "extra")
		sketch.Put(web, "extra")
		expectFit("with a copy of it there", "")
		sketch.Lift(c.pod("load"))
		expectFit("with the first node emptied", "node")
		undo()
		if sketch.Check(web, "node").IsSuccess() || len(sketch.Nodes()) != 1 {
			c.t.Error("the sketch was not undone")
		}

		c.removeAt(30*time.Second, "load")
		c.runUntil(time.Minute)
		c.expectBindings(binding{"web", "node", 30*time.Second + firstAttempt})
	})
}

func TestTheSeedBreaksTiesBetweenNodes(t *testing.T) {
	choose := func(seed int64) string {
		c := newCluster(t, seed, false)
		c.apply(makeNode("a", "4"), makeNode("b", "4"), makeNode("c", "4"), makePod("web", "1").Obj())
		c.runUntil(time.Minute)
		return c.pod("web").Spec.NodeName
	}
	chosen := sets.New[string]()
	for seed := range int64(12) {
		node := choose(seed)
		if again := choose(seed); again != node {
			t.Errorf("seed %d chose %s and then %s", seed, node, again)
		}
		chosen.Insert(node)
	}
	if !chosen.Equal(sets.New("a", "b", "c")) {
		t.Errorf("only %v were ever chosen", sets.List(chosen))
	}
}

// churn sets up bursts that are longer than the express line, with preemptions,
// denials, and pods that change or vanish while they wait.
func churn(c *cluster, seed uint64) {
	dice := rand.New(rand.NewPCG(seed, 0))
	c.config.Timing = trace.Timing{SchedulingCycle: &trace.Delay{Min: time.Millisecond, Max: 30 * time.Millisecond}}.WithDefaults()
	if seed%2 == 0 {
		c.enablePlugin()
	}
	c.denyFirst(dice.IntN(5))
	for i := range 5 {
		c.applyAt(time.Duration(i/3)*5*time.Second, makeNode(fmt.Sprint("node-", i), "8"))
	}
	for i := range 70 {
		name := fmt.Sprint("pod-", i)
		pod := makePod(name, fmt.Sprint(250*(1+dice.IntN(8)), "m")).TerminationGracePeriodSeconds(0)
		if dice.IntN(5) == 0 {
			urgent(pod)
		}
		created := time.Duration(1+3*dice.IntN(3))*time.Second + time.Duration(dice.IntN(100))*time.Millisecond
		c.applyAt(created, pod.Obj())

		changed := created + time.Duration(dice.IntN(300))*time.Millisecond
		switch dice.IntN(6) {
		case 0:
			c.removeAt(changed, name)
		case 1:
			c.engine.At(changed, func() {
				if current := c.pod(name); current != nil {
					c.api.UpdatePodStatus(current, func(status *v1.PodStatus) { status.Message = "changed" })
				}
			})
		case 2:
			c.removeAt(15*time.Second, name)
		}
	}
}

func TestTheShortcutsAndTheExpressLineChangeNothing(t *testing.T) {
	var bindings, victims, failures int
	for seed := range uint64(20) {
		run := func(plain bool) record {
			c := newCluster(t, int64(seed), plain)
			churn(c, seed)
			c.runUntil(time.Minute)
			return c.record
		}
		want := run(true)
		if diff := cmp.Diff(want, run(false)); diff != "" {
			t.Errorf("seed %d, plain (-) and with the shortcuts (+): %s", seed, diff)
		}
		bindings += len(want.Bindings)
		victims += len(want.Victims)
		failures += len(want.Limits)
	}
	if bindings == 0 || victims == 0 || failures == 0 {
		t.Errorf("the runs have %d bindings, %d victims and %d pods that failed an attempt, and need some of each", bindings, victims, failures)
	}
}

// Another replica of the scheduler can do this. Upstream's Pop blocks on an empty queue, which would hang the replay.
func TestAQueuedPodThatAnotherProcessBindsIsNotWaitedFor(t *testing.T) {
	bothWays(t, func(c *cluster) {
		c.apply(makeNode("node", "4"))
		c.applyAt(time.Second, makePod("a", "1").Obj(), makePod("b", "1").Obj())
		c.engine.At(time.Second+cycle/2, func() {
			taken := c.pod("b")
			c.engine.Fail(c.api.Bind(engine.KeyOf(taken), taken.UID, "node"))
		})
		c.runUntil(time.Minute)
		if _, wasPlaced := c.Saw["b"]; wasPlaced || c.pod("a").Spec.NodeName != "node" {
			c.t.Errorf("got %+v", c.record)
		}
	})
}
