package ledger

// A kubelet judges pods against its own watch of its node. So a pod waits that
// fits only by a NoExecute taint just removed, or a label just changed.
//
// Bound: KubeletLag from the change, and MaxHold for each pod.

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// mostOldVersions bounds what a node that keeps changing leaves behind.
const mostOldVersions = 4

// oldVersion is a node as its kubelet may still see it.
type oldVersion struct {
	node  *v1.Node
	until time.Time
}

func (l *Ledger) noteOldVersion(a *account, old *v1.Node, at time.Time) {
	evicting := func(node *v1.Node) []v1.Taint {
		return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
	}
	if maps.Equal(old.Labels, a.node.Labels) && equality.Semantic.DeepEqual(evicting(old), evicting(a.node)) {
		return
	}
	// Only what is read is kept, since nothing clears the last one.
	kept := &v1.Node{Spec: v1.NodeSpec{Taints: old.Spec.Taints}}
	kept.Name, kept.Labels = old.Name, old.Labels
	a.oldVersions = append(a.staleViews(at), oldVersion{kept, at.Add(l.args.KubeletLag.Duration)})
	a.oldVersions = a.oldVersions[max(len(a.oldVersions)-mostOldVersions, 0):]
}

func (a *account) staleViews(now time.Time) (views []oldVersion) {
	for _, old := range a.oldVersions {
		if now.Before(old.until) {
			views = append(views, old)
		}
	}
	return views
}

func (s *Statement) holdForKubeletLag(c *Candidate) *Refusal {
	for _, old := range slices.Backward(s.staleViews) {
		if rejection := c.needs.CheckPlacement(old.node); rejection != nil && c.now.Before(old.until) {
			return &Refusal{Node: s.node.Name, Cause: KubeletLag, Rejection: rejection, statement: s, retryAt: earliest(old.until, c.holdsEnd)}
		}
	}
	return nil
}
