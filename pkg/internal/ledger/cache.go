package ledger

// The cache keeps each node's last statement until the node changes or the
// statement expires. Drawing a statement costs more than all the stock filters
// together, and Filter needs one for every node in every cycle.
//
// The key is the generation of the scheduler's NodeInfo, which no two nodes
// share. At 5,000 nodes, a map by name behind a lock would cost a tenth of a
// scheduling cycle in processor cache misses. So the cache is a hash table of
// fixed size, which Filter reads without a lock.

import (
	"sync"
	"sync/atomic"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// cacheRows is ample for 5,000 nodes. A node that finds its row full is drawn each time.
	cacheRows    = 1 << 13
	cacheColumns = 4

	headroomMask = 1<<judge.HeadroomBits - 1
)

type cache struct {
	// headrooms has one word for each statement, or zero. The high bits are the
	// generation, and the low ones the Headroom. Most verdicts read nothing else.
	headrooms  [cacheRows][cacheColumns]atomic.Int64
	statements [cacheRows][cacheColumns]atomic.Pointer[judge.Statement]

	// mu guards byNode, and orders the writes to the table.
	mu     sync.Mutex
	byNode map[*state.Node]*judge.Statement
}

func newCache() *cache {
	return &cache{byNode: map[*state.Node]*judge.Statement{}}
}

func rowOf(generation int64) uint64 { return uint64(generation) % cacheRows }

// columnOf returns where in its row a generation is.
func (c *cache) columnOf(generation int64) (column int, found bool) {
	row := &c.headrooms[rowOf(generation)]
	for column := range row {
		if row[column].Load()>>judge.HeadroomBits == generation {
			return column, true
		}
	}
	return 0, false
}

// headroom returns zero for a generation that is not in the table. It does not
// stop at the first match, because a loop without that branch is faster.
func (c *cache) headroom(generation int64) judge.Headroom {
	var found int64
	row := &c.headrooms[rowOf(generation)]
	for column := range row {
		word := row[column].Load()
		if word>>judge.HeadroomBits == generation {
			found = word
		}
	}
	return judge.Headroom(found & headroomMask)
}

// statement returns nil for a generation that is not in the table. What it returns may have expired.
func (c *cache) statement(generation int64) *judge.Statement {
	column, found := c.columnOf(generation)
	if !found {
		return nil
	}
	s := c.statements[rowOf(generation)][column].Load()
	if s == nil || s.Generation != generation {
		return nil // a writer has just taken the column
	}
	return s
}

// statementOf is statement for a caller that has the node, and not its generation.
func (c *cache) statementOf(n *state.Node) *judge.Statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byNode[n]
}

// put makes s the node's statement, if its row has a free column.
func (c *cache) put(n *state.Node, s *judge.Statement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(n)
	row := rowOf(s.Generation)
	for column := range c.statements[row] {
		if c.statements[row][column].CompareAndSwap(nil, s) {
			c.headrooms[row][column].Store(s.Generation<<judge.HeadroomBits | int64(s.Headroom))
			c.byNode[n] = s
			return
		}
	}
}

// drop forgets the statement of a node that has changed.
func (c *cache) drop(n *state.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(n)
}

func (c *cache) dropLocked(n *state.Node) {
	old := c.byNode[n]
	if old == nil {
		return
	}
	delete(c.byNode, n)
	if column, found := c.columnOf(old.Generation); found {
		row := rowOf(old.Generation)
		c.headrooms[row][column].Store(0)
		c.statements[row][column].Store(nil)
	}
}
