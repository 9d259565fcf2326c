package plugin_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestAHeldEmptyNodeBesideAFullOneCausesNoPreemption(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("full"), makePod("bystander", 1000).Node("full").Obj()}, func(c *cluster) {
		c.add(makeNode("settling"))
		c.add(makePod("urgent", 900).Priority(10).Obj())
		c.expectOn("urgent", "")
		c.after(3 * time.Second)
		c.expectOn("urgent", "settling")
		if c.pod("bystander") == nil {
			c.Error("the bystander was preempted")
		}
	})
}

func TestAHeldPodKeepsItsNomination(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("full"), makePod("bystander", 1000).Node("full").Obj()}, func(c *cluster) {
		c.add(makeNode("settling"))
		c.add(makePod("urgent", 900).Priority(10).NominatedNodeName("settling").Obj())
		if got := c.pod("urgent").Status.NominatedNodeName; got != "settling" || c.refusal("urgent") == "" {
			c.Errorf("nominated for %q after the refusal %q", got, c.refusal("urgent"))
		}
	})
}

// Stock would evict one pod here, and the kubelet would then reject the preemptor.
func TestARealShortagePreemptsEnoughAndNoMore(t *testing.T) {
	existing := []runtime.Object{
		makeNode("n"),
		sandboxed(makePod("keeper", 200)).Priority(10).Node("n").Obj(),
		makePod("lowest", 200).Priority(1).Node("n").Obj(),
		makePod("lower", 200).Priority(2).Node("n").Obj(),
		makePod("low", 200).Priority(3).Node("n").Obj(),
	}
	inCluster(t, "", existing, func(c *cluster) {
		c.add(makePod("urgent", 300).Priority(10).Obj())
		c.after(10 * time.Second)
		c.expectOn("urgent", "n")
		for name, survives := range map[string]bool{"lowest": false, "lower": false, "low": true, "keeper": true} {
			if got := c.pod(name) != nil; got != survives {
				c.Errorf("%s: survives is %v, want %v", name, got, survives)
			}
		}
	})
}

func TestAHoldThatTurnsIntoAShortageFreesThePodToPreempt(t *testing.T) {
	inCluster(t, "", []runtime.Object{makeNode("full"), makePod("victim", 1000).Node("full").Obj()}, func(c *cluster) {
		c.add(makeNode("settling"))
		c.add(makePod("urgent", 900).Priority(10).Obj())
		c.add(makePod("peer", 900).Priority(10).Node("settling").Obj())
		c.after(2500 * time.Millisecond) // before the hold would end
		c.expectOn("urgent", "full")
	})
}

func TestAMirrorPodIsNoVictimBecauseItsStaticPodRunsOn(t *testing.T) {
	mirror := makePod("proxy-n", 300).Priority(-1).Node("n").Annotation(v1.MirrorPodAnnotationKey, "hash")
	inCluster(t, "", []runtime.Object{makeNode("n"), mirror.Obj(), makePod("victim", 600).Node("n").Obj()}, func(c *cluster) {
		c.add(makePod("urgent", 400).Priority(10).Obj())
		c.after(10 * time.Second)
		c.expectOn("urgent", "n")
		if c.pod("proxy-n") == nil {
			c.Error("the mirror pod was evicted")
		}
	})
}
