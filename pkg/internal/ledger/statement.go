package ledger

// A statement is one node's pods and the claims on its room, at one moment.
// "Drawing" one adds those up. Filter draws a node as its scheduler sees it, and
// every other caller draws it as the ledger does.

import (
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// View is a scheduler's picture of a node: its NodeInfo.
type View struct {
	Node *v1.Node
	Pods iter.Seq[*v1.Pod]
	// Generation changes whenever the picture does, and no two nodes share one.
	// Zero marks a picture that is only being tried out, which is not cached.
	Generation int64
}

// usualPods is more than most nodes have.
const usualPods = 48

// SurelyFits reports whether this generation of a node is known to pass the
// candidate, given that stock filters do. If it is false, the caller must judge
// the node's statement. It takes no lock.
func (l *Ledger) SurelyFits(c *judge.Candidate, generation int64) bool {
	return l.cache.headroom(generation).Passes(c, 1)
}

// Recall returns the cached statement for this generation of a node. It returns
// nil if there is none that is true at the candidate's moment. It takes no lock.
func (l *Ledger) Recall(c *judge.Candidate, generation int64) *judge.Statement {
	s := l.cache.statement(generation)
	if s == nil || s.HasExpired(c.Now) {
		return nil
	}
	return s
}

// Draw returns the statement for a node as the scheduler sees it, and caches it.
func (l *Ledger) Draw(view View, now time.Time) *judge.Statement {
	pods := slices.AppendSeq(make([]*v1.Pod, 0, usualPods), view.Pods)
	l.mu.RLock()
	defer l.mu.RUnlock()
	s := judge.DrawView(l.memory, view.Node, pods, view.Generation, now)
	if n := l.state.Present(view.Node.Name); n != nil && view.Generation > 0 {
		l.cache.put(n, s)
	}
	return s
}

// draw returns the statement for a node as the ledger sees it, less one pod. It
// returns nil for an unknown node. The caller holds the lock.
func (l *Ledger) draw(nodeName string, without types.UID, now time.Time) *judge.Statement {
	n := l.state.Present(nodeName)
	if n == nil {
		return nil
	}
	if s := l.cached(n, without); s != nil && !s.HasExpired(now) {
		return s
	}
	return judge.Draw(l.memory, n, without, now)
}

// lockAndDraw is draw for a caller that does not hold the lock.
func (l *Ledger) lockAndDraw(nodeName string, without types.UID, now time.Time) *judge.Statement {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.draw(nodeName, without, now)
}

// cached returns the node's cached statement, if that shows the node as the
// ledger sees it and does not count the given pod. It may have expired.
func (l *Ledger) cached(n *state.Node, without types.UID) *judge.Statement {
	s := l.cache.statementOf(n)
	if s == nil || !s.IsInStep() {
		return nil
	}
	if n.Bound[without] != nil || n.Reserved[without] != nil {
		return nil
	}
	return s
}
