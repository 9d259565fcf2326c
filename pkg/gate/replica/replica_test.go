package replica_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate"
	"github.com/preadmit/preadmit/pkg/gate/replica"
)

// cluster has a node "n" with room for one of the pods "a" and "b", and the gate's pods "first" and "second".
type cluster struct {
	*testing.T
	client *fake.Clientset
	// isDeaf drops the events of every watch of pods, and isUnreadable fails each get of a pod.
	isDeaf, isUnreadable atomic.Bool
	// failedPublications is how many more will fail.
	failedPublications, publications atomic.Int32
}

func makePod(name string) *st.PodWrapper {
	return st.MakePod().Namespace("ns").Name(name).UID(name).Req(map[v1.ResourceName]string{v1.ResourceCPU: "600m"})
}

func inCluster(t *testing.T, test func(*cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		node := st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "1", v1.ResourcePods: "10"})
		c := &cluster{T: t, client: fake.NewSimpleClientset(node.Obj(), makePod("a").Obj(), makePod("b").Obj(), makePod("first").Obj(), makePod("second").Obj())}
		c.client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
			events, err := c.client.Tracker().Watch(v1.SchemeGroupVersion.WithResource("pods"), "")
			return true, watch.Filter(events, func(e watch.Event) (watch.Event, bool) { return e, !c.isDeaf.Load() }), err
		})
		c.client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return c.isUnreadable.Load(), nil, errors.New("no answer")
		})
		var leaseVersion atomic.Int64
		c.client.PrependReactor("update", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
			action.(clienttesting.UpdateAction).GetObject().(metav1.Object).SetResourceVersion(strconv.FormatInt(leaseVersion.Add(1), 10))
			return false, nil, nil
		})
		test(c)
	})
}

func (c *cluster) Publish(context.Context) error {
	c.publications.Add(1)
	if c.failedPublications.Add(-1) >= 0 {
		return errors.New("not reached")
	}
	return nil
}

func (*cluster) Leave(context.Context) {}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

// start runs a replica for 4 s, which is ample to take over. stop returns once it has given up the Lease.
func (c *cluster) start(podName string) (_ *replica.Replica, stop func()) {
	args, err := config.Decode([]byte(`{"settleTime": "0s"}`))
	c.must(err)
	factory := informers.NewSharedInformerFactory(c.client, 0)
	r, err := replica.New(factory, replica.Options{
		Name: "gate", Identity: podName, PodName: podName, Registration: c,
		Gate: gate.Options{Args: args, Client: c.client, Namespace: "ns", DenyNodeName: true},
	})
	c.must(err)
	c.expect(r, "a", "unjudged not_synced")
	factory.Start(c.Context().Done())
	ctx, cancel := context.WithCancel(c.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	c.pass(4 * time.Second)
	return r, func() {
		cancel()
		running.Wait()
	}
}

func outcomeOf(answer replica.Answer) string {
	outcome, reason := answer.Outcome()
	return fmt.Sprint(outcome, " ", reason)
}

func (c *cluster) bind(r *replica.Replica, pod, node string) string {
	binding := &v1.Binding{ObjectMeta: makePod(pod).ObjectMeta, Target: v1.ObjectReference{Name: node}}
	return outcomeOf(r.ReviewBinding(c.Context(), binding))
}

func (c *cluster) expect(r *replica.Replica, pod, want string) {
	c.Helper()
	if got := c.bind(r, pod, "n"); got != want {
		c.Errorf("the binding of %s is %q, want %q", pod, got, want)
	}
}

func (c *cluster) land(pod *v1.Pod) {
	c.must(c.client.Tracker().Update(v1.SchemeGroupVersion.WithResource("pods"), pod, "ns"))
	synctest.Wait()
}

func TestOnlyTheLeaderJudgesAndTheNextKeepsRoomForWhatItAllowed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first, stopFirst := c.start("first")
		second, stopSecond := c.start("second")
		defer stopSecond()
		c.expect(first, "a", "allowed ")
		if got := outcomeOf(second.ReviewUnbound(makePod("new").Obj())); got != "unjudged not_leader" {
			c.Errorf("the standby says %q", got)
		}
		stopFirst()
		c.pass(4 * time.Second)
		c.expect(second, "b", "denied Occupied")
		c.expect(first, "b", "unjudged not_leader")

		labelled, err := c.client.CoreV1().Pods("ns").List(c.Context(), metav1.ListOptions{LabelSelector: replica.LeaderLabel})
		c.must(err)
		if len(labelled.Items) != 1 || labelled.Items[0].Name != "second" {
			c.Errorf("the Service selects %v", labelled.Items)
		}
	})
}

func TestWhatTheCacheLacksIsFetchedOrLetThrough(t *testing.T) {
	inCluster(t, func(c *cluster) {
		r, stop := c.start("first")
		defer stop()
		c.expect(r, "ghost", "unjudged unknown_pod")
		if got := c.bind(r, "b", "ghost"); got != "unjudged unknown_node" {
			c.Errorf("a binding to an unknown node is %q", got)
		}
		c.isDeaf.Store(true)
		c.must(c.client.Tracker().Add(makePod("new").Obj()))
		c.expect(r, "new", "allowed ")
		c.expect(r, "a", "denied Occupied")
	})
}

func TestALeaderThatCannotTrustItsCacheStopsJudging(t *testing.T) {
	inCluster(t, func(c *cluster) {
		r, stop := c.start("first")
		defer stop()
		c.isUnreadable.Store(true)
		c.expect(r, "a", "allowed ")
		c.pass(2 * time.Second)
		c.expect(r, "b", "denied Occupied")
		c.pass(2 * time.Second)
		c.expect(r, "b", "unjudged stale")
		c.isUnreadable.Store(false)
		c.pass(2 * time.Second)
		if why := r.WhyNotJudging(); why != "" {
			c.Errorf("once the API server answers again, it is %s", why)
		}
	})
	inCluster(t, func(c *cluster) {
		r, stop := c.start("first")
		defer stop()
		c.land(makePod("a").Node("n").Obj())
		c.isDeaf.Store(true)
		c.must(c.client.Tracker().Delete(v1.SchemeGroupVersion.WithResource("pods"), "ns", "a"))
		if got := outcomeOf(r.ReviewPinned(makePod("debug").Node("n").Obj())); got != "denied Occupied" {
			c.Errorf("a pod with a nodeName is %q", got)
		}
		c.pass(4 * time.Second)
		if r.WhyNotJudging() != replica.Stale || r.Lag() != 4*time.Second {
			c.Errorf("with a lag of %v, it is %q", r.Lag(), r.WhyNotJudging())
		}
	})
}

func TestAResizeWaitsForTheBindingThatItWouldPushOutButNotBeyondTheDeadline(t *testing.T) {
	for landsAfter, want := range map[time.Duration]string{101 * time.Millisecond: "allowed  after 102ms", time.Second: "unjudged deadline after 500ms"} {
		inCluster(t, func(c *cluster) {
			r, stop := c.start("first")
			defer stop()
			c.land(st.MakePod().Namespace("ns").Name("b").UID("b").Node("n").Obj())
			c.expect(r, "a", "allowed ")
			landing := time.AfterFunc(landsAfter, func() { c.land(makePod("a").Node("n").Obj()) })
			defer landing.Stop()

			grown := makePod("b").Node("n").Obj()
			grown.Generation = 1
			start := time.Now()
			ctx, cancel := context.WithTimeout(c.Context(), replica.Deadline)
			defer cancel()
			answer := r.AwaitTurn(ctx, r.ReviewResize(grown))
			if got := fmt.Sprint(outcomeOf(answer), " after ", time.Since(start)); got != want {
				c.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestALeaderThatIsNotReachedTriesAgainLessAndLessOften(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.failedPublications.Store(100)
		_, stop := c.start("first")
		defer stop()
		var counts []int32
		for range 2 {
			c.pass(30 * time.Second)
			counts = append(counts, c.publications.Swap(0))
		}
		if !slices.Equal(counts, []int32{10, 3}) {
			c.Errorf("it tried %d times", counts)
		}
	})
}

func TestTheNextLeaderBindsAPodWhoseSchedulerGaveUpAfterTheLastOnesDenial(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
		c.land(makePod("a").Node("n").Obj())
		c.land(makePod("b").SchedulerName("never-retries").Obj())
		first, stopFirst := c.start("first")
		c.expect(first, "b", "denied Occupied")
		stopFirst()
		_, stopSecond := c.start("second")
		defer stopSecond()
		c.pass(time.Minute)
		if !slices.ContainsFunc(c.client.Actions(), func(action clienttesting.Action) bool { return action.GetSubresource() == "binding" }) {
			c.Error("the pod is stranded")
		}
	})
}
