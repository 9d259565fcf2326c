package ledger

import (
	"slices"
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
)

// Survey returns every node as it is now, for questions about the whole cluster.
func (l *Ledger) Survey(now time.Time) *survey.Survey {
	var surveyed []survey.Node
	l.eachNode(func(n *state.Node) {
		surveyed = append(surveyed, survey.Node{
			Trial: l.draw(n.Name, "", now).Trial(), Pool: n.Pool, Empty: n.Empty, LapsedUnseen: l.memory.LapsedUnseen(n, now),
		})
	})
	return survey.New(surveyed, l.state.Args.StartupTaints, now)
}

// MayHavePhantomRoom is false if every kubelet counts as an autoscaler does. It is much cheaper than a Survey.
func (l *Ledger) MayHavePhantomRoom() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.state.WithOverhead > 0 || slices.ContainsFunc(l.state.Sorted, func(n *state.Node) bool {
		return n.Topology != nil || l.memory.HasUnseen(n) || len(l.state.Kubelets.Margin(n.Object)) > 0
	})
}

// Revision grows with every change.
func (l *Ledger) Revision() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.state.Revision
}

// eachNode takes the lock for one node at a time, so that no event waits long.
func (l *Ledger) eachNode(visit func(*state.Node)) {
	l.mu.RLock()
	nodes := slices.Clone(l.state.Sorted)
	l.mu.RUnlock()
	for _, n := range nodes {
		l.mu.RLock()
		if n.Object != nil {
			visit(n)
		}
		l.mu.RUnlock()
	}
}
