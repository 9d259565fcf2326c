package ledger

// At 5,000 nodes, the cache misses of finding each node's statement would cost
// a fifth of a scheduling cycle. So for a node that owes nothing, one word in a
// dense table says how much is surely free.

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
)

const (
	// spareRows is ample for 5,000 nodes. A node that finds its row full takes the slow path.
	spareRows  = 1 << 13
	grainBits  = 8
	mostGrains = 1<<grainBits - 1
)

// spareTable's words hold a view's generation above its spare grains, or zero.
type spareTable [spareRows][4]atomic.Int64

// find returns the word of a generation and its value, or nil.
func (t *spareTable) find(generation int64) (*atomic.Int64, int64) {
	row := &t[generation%spareRows]
	for i := range row {
		if word := row[i].Load(); word>>grainBits == generation {
			return &row[i], word
		}
	}
	return nil, 0
}

func (t *spareTable) add(generation int64, spare admission.Grains) {
	if slot, _ := t.find(generation); slot != nil {
		return
	}
	row := &t[generation%spareRows]
	for i := range row {
		if row[i].CompareAndSwap(0, generation<<grainBits|int64(min(spare, mostGrains))) {
			return
		}
	}
}

func (t *spareTable) remove(generation int64) {
	// Two callers at once may each have added it.
	for slot, word := t.find(generation); slot != nil; slot, word = t.find(generation) {
		slot.CompareAndSwap(word, 0)
	}
}

// SurelyFits reports whether this generation of a node is known to pass the
// candidate. False says nothing. It takes no lock.
func (l *Ledger) SurelyFits(c *Candidate, generation int64) bool {
	_, word := l.spare.find(generation)
	return admission.Grains(word&mostGrains) >= c.grains && c.ordinary && len(c.deniedOn) == 0
}

// Recall returns the statement drawn for this generation of a node, or nil if
// anything has changed since. It does not allocate.
func (l *Ledger) Recall(c *Candidate, nodeName string, generation int64) *Statement {
	l.mu.RLock()
	defer l.mu.RUnlock()
	a := l.accounts[nodeName]
	if a == nil {
		return nil
	}
	s := a.statement.Load()
	if s == nil || s.generation != generation || s.expired(c.now) {
		return nil
	}
	l.noteSpare(s, c.now)
	return s
}

func (l *Ledger) noteSpare(s *Statement, now time.Time) {
	if !now.Before(s.parkedWakeUntil) && !s.concernsOrdinaryPods(now) &&
		!slices.ContainsFunc(s.claims, func(c claim) bool { return !c.lapsed(now) }) {
		l.spare.add(s.generation, s.kubelet.SpareGrains())
	}
}

// remember makes s, which may be nil, the account's statement.
func (l *Ledger) remember(a *account, s *Statement) {
	if old := a.statement.Swap(s); old != nil {
		l.spare.remove(old.generation)
	}
}
