package plugin_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clienttesting "k8s.io/client-go/testing"
)

func fullOf(scheduler string) []runtime.Object {
	victim := makePod("victim", 1000).SchedulerName(scheduler).Node("n").Obj()
	victim.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "rs", Controller: new(true)}}
	return []runtime.Object{makeNode("n"), victim}
}

func TestPreemptionWritesToNoNodeAndSaysWhenItNeedsTheGate(t *testing.T) {
	for _, test := range []struct {
		victimsScheduler, arguments string
		warns                       bool
	}{
		{"other", "", true},
		{"other", `{"besideGate": true}`, false},
		{ours, "", false},
	} {
		inCluster(t, test.arguments, fullOf(test.victimsScheduler), func(c *cluster) {
			c.add(makePod("urgent", 600).Priority(10).Obj())
			c.after(10 * time.Second)
			c.expectOn("urgent", "n")
			if warned := c.hasEvent("Warning PreemptionNeedsGate"); warned != test.warns {
				c.Errorf("%+v: it warned: %v", test, warned)
			}
			for _, action := range c.client.Actions() {
				if action.GetResource() == v1.SchemeGroupVersion.WithResource("nodes") && action.GetVerb() != "list" && action.GetVerb() != "watch" {
					c.Errorf("it did %s to a node", action.GetVerb())
				}
			}
		})
	}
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
		c.after(3 * time.Second)
		if !evicted.Equal(sets.New("victim")) {
			c.Errorf("evicted %v", evicted)
		}
	})
}
