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

type cache struct {
	// headrooms has the generation and the Headroom of each statement, or zero.
	headrooms  [cacheRows][4]atomic.Int64
	statements [cacheRows][4]atomic.Pointer[judge.Statement]

	mu     sync.Mutex
	byNode map[*state.Node]*judge.Statement
}

// find returns a column of -1 for a generation that is not there.
func (c *cache) find(generation int64) (row, column int) {
	row = int(uint64(generation) % cacheRows)
	for column := range c.headrooms[row] {
		if c.headrooms[row][column].Load()>>judge.HeadroomBits == generation {
			return row, column
		}
	}
	return row, -1
}

// headroom reads the whole row, since a branch that waits for a cache miss holds up the next node.
func (c *cache) headroom(generation int64) judge.Headroom {
	var found int64
	row := &c.headrooms[uint64(generation)%cacheRows]
	for column := range row {
		if word := row[column].Load(); word>>judge.HeadroomBits == generation {
			found = word
		}
	}
	return judge.Headroom(found & (1<<judge.HeadroomBits - 1))
}

// replace makes s, which may be nil, the node's statement.
func (c *cache) replace(n *state.Node, s *judge.Statement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byNode[n]; old != nil {
		if row, column := c.find(old.Generation); column >= 0 {
			c.headrooms[row][column].Store(0)
			c.statements[row][column].Store(nil)
		}
		delete(c.byNode, n)
	}
	if s == nil {
		return
	}
	row := uint64(s.Generation) % cacheRows
	for column := range c.statements[row] {
		if c.statements[row][column].CompareAndSwap(nil, s) {
			c.headrooms[row][column].Store(s.Generation<<judge.HeadroomBits | int64(s.Headroom))
			c.byNode[n] = s
			return
		}
	}
}

func (c *cache) recall(generation int64, candidate *judge.Candidate) *judge.Statement {
	if row, column := c.find(generation); column >= 0 {
		if s := c.statements[row][column].Load(); isCurrent(s, candidate.Now) && s.Generation == generation {
			return s
		}
	}
	return nil
}

func (c *cache) of(n *state.Node) *judge.Statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byNode[n]
}

func isCurrent(s *judge.Statement, now time.Time) bool {
	return s != nil && (s.Expires.IsZero() || now.Before(s.Expires))
}

// Recall returns the statement drawn for this generation of a node, or nil if anything has changed since.
func (l *Ledger) Recall(c *judge.Candidate, generation int64) *judge.Statement {
	return l.drawn.recall(generation, c)
}

// SurelyFits reports whether this generation of a node is known to pass the
// candidate, if stock filters do. False says nothing. It takes no lock.
func (l *Ledger) SurelyFits(c *judge.Candidate, generation int64) bool {
	return l.drawn.headroom(generation).Passes(c, 1)
}
