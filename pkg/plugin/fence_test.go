package plugin_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clienttesting "k8s.io/client-go/testing"

	"github.com/preadmit/preadmit/internal/taints"
)

func fullOf(scheduler string) []runtime.Object {
	victim := makePod("victim", 1000).SchedulerName(scheduler).Node("n").Obj()
	victim.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "rs", Controller: new(true)}}
	return []runtime.Object{makeNode("n"), victim}
}

func (c *cluster) isFenced() bool {
	node, err := c.client.Tracker().Get(v1.SchemeGroupVersion.WithResource("nodes"), "", "n")
	c.must(err)
	return slices.ContainsFunc(node.(*v1.Node).Spec.Taints, func(t v1.Taint) bool { return t.MatchTaint(new(taints.Fence())) })
}

func TestANodeIsFencedFromBeforeTheEvictionUntilThePreemptorIsBound(t *testing.T) {
	inCluster(t, "", fullOf("other"), func(c *cluster) {
		c.client.PrependReactor("delete", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			if !c.isFenced() {
				c.Error("the victim is evicted before the fence stands")
			}
			return false, nil, nil
		})
		c.add(makePod("urgent", 600).Priority(10).Obj())
		c.after(1500 * time.Millisecond)
		if c.expectOn("urgent", "n"); !c.isFenced() {
			c.Error("the fence went before the other scheduler could see the binding")
		}
		if c.after(time.Second); c.isFenced() {
			c.Error("the fence is left behind")
		}
	})
}

func TestPreemptingOurOwnPodNeedsNoFence(t *testing.T) {
	inCluster(t, "", fullOf(ours), func(c *cluster) {
		c.add(makePod("urgent", 600).Priority(10).Obj())
		c.after(10 * time.Second)
		c.expectOn("urgent", "n")
		if slices.ContainsFunc(c.client.Actions(), func(a clienttesting.Action) bool { return a.Matches("patch", "nodes") }) {
			c.Error("the node was patched")
		}
	})
}

func TestWithoutTheRightToTaintPreemptionGoesOnAndWarns(t *testing.T) {
	inCluster(t, "", fullOf("other"), func(c *cluster) {
		tries := 0
		c.client.PrependReactor("patch", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			tries++
			return true, nil, apierrors.NewForbidden(v1.Resource("nodes"), "n", errors.New("no"))
		})
		c.add(makePod("urgent", 600).Priority(10).Obj())
		c.after(time.Minute)
		if c.expectOn("urgent", "n"); tries != 1 || !c.hasEvent("Warning PreemptionNeedsGate") {
			c.Errorf("it tried %d times, or gave no warning", tries)
		}
	})
}

func TestTheFenceOfACrashedReplicaGoesAtItsDeadline(t *testing.T) {
	inCluster(t, "", nil, func(c *cluster) {
		node, fence := makeNode("n"), taints.Fence()
		fence.Value = strconv.FormatInt(time.Now().Unix()+30, 10)
		node.Spec.Taints = []v1.Taint{fence}
		c.add(node)
		if c.after(29 * time.Second); !c.isFenced() {
			c.Error("a fence that the leader may need was taken down")
		}
		if c.after(2 * time.Second); c.isFenced() {
			c.Error("the fence is left behind")
		}
	})
}

func TestAPreemptorWhoseVictimIsNotSeenToLeaveEvictsNoSecond(t *testing.T) {
	inCluster(t, "", fullOf("other"), func(c *cluster) {
		evicted := sets.New[string]()
		c.client.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			evicted.Insert(action.(clienttesting.DeleteAction).GetName())
			return true, nil, nil // the watch is behind
		})
		c.add(makePod("urgent", 600).Priority(10).Obj())
		c.after(100 * time.Millisecond)
		c.add(makePod("cheaper", 1000).Priority(-1).Node("m").Obj())
		c.add(makeNode("m"))
		if c.after(3 * time.Second); !evicted.Equal(sets.New("victim")) {
			c.Errorf("evicted %v", evicted)
		}
	})
}
