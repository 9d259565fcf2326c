package ledger

// The one cache keeps each node's last statement until the node is touched or
// the statement expires. Drawing one costs as much as all the stock filters do,
// and at 5,000 nodes even a map of names would cost a tenth of a scheduling
// cycle in cache misses. So it is a table by generation, read without a lock.

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// cacheRows is ample for 5,000 nodes. A node that finds its row full is drawn each time.
const cacheRows = 1 << 13

type slot = atomic.Pointer[judge.Statement]

type cache struct {
	rows *[cacheRows][4]slot

	mu     sync.Mutex
	byNode map[*state.Node]*slot
}

func newCache() *cache { return &cache{rows: &[cacheRows][4]slot{}, byNode: map[*state.Node]*slot{}} }

func (c *cache) find(generation int64, now time.Time) *judge.Statement {
	row := &c.rows[uint64(generation)%cacheRows]
	for i := range row {
		if s := row[i].Load(); s != nil && s.Generation == generation && (s.Expires.IsZero() || now.Before(s.Expires)) {
			return s
		}
	}
	return nil
}

func (c *cache) keep(n *state.Node, s *judge.Statement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(n)
	row := &c.rows[uint64(s.Generation)%cacheRows]
	for i := range row {
		if row[i].CompareAndSwap(nil, s) {
			c.byNode[n] = &row[i]
			return
		}
	}
}

func (c *cache) drop(n *state.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(n)
}

func (c *cache) dropLocked(n *state.Node) {
	if slot := c.byNode[n]; slot != nil {
		slot.Store(nil)
		delete(c.byNode, n)
	}
}

// Recall returns the statement drawn for this generation of a node, or nil if anything has changed since.
func (l *Ledger) Recall(c *Candidate, _ string, generation int64) *Statement {
	if s := l.drawn.find(generation, c.candidate.Now); s != nil {
		return &Statement{s}
	}
	return nil
}

// SurelyFits reports whether this generation of a node is known to pass the
// candidate, if stock filters do. False says nothing. It takes no lock.
func (l *Ledger) SurelyFits(c *Candidate, generation int64) bool {
	s := l.drawn.find(generation, c.candidate.Now)
	return s != nil && s.SurelyFits(c.candidate)
}

// StockSuffices always returns false, which asks for every node to be judged.
//
// Deprecated: use SurelyFits on each node.
func (*Ledger) StockSuffices(*Candidate) bool { return false }
