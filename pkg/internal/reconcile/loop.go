package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/internal/timers"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// interval is the least time between two rounds.
	interval = 100 * time.Millisecond
	// retryInterval follows a round that failed, or that had no leave to write.
	retryInterval = time.Second
	roundTimeout  = 5 * time.Second
)

// Loop runs a round soon after each Poke, and when the last round asked for one. It is safe for concurrent use.
type Loop struct {
	clock  timers.Clock
	plan   func(now time.Time) Wishes
	writer *Writer

	mu   sync.Mutex
	term *term
	// due is when the next round should start, or zero if none is wanted.
	due time.Time
	// timer rings at that time. It is nil during a round, so that two never overlap.
	timer     clock.Timer
	isRunning bool
	// notBefore keeps a Poke from cutting short the pause after a failure.
	notBefore time.Time
}

// term is one spell as the leader.
type term struct {
	ctx      context.Context
	mayWrite func() bool
	hasBegun bool
}

// NewLoop returns a loop that does nothing until Lead is called. No two calls of plan overlap.
func NewLoop(clock timers.Clock, plan func(now time.Time) Wishes, writer *Writer) *Loop {
	return &Loop{clock: clock, plan: plan, writer: writer}
}

// Lead runs rounds until ctx ends, but for those at which mayWrite is false. It returns at once.
func (l *Loop) Lead(ctx context.Context, mayWrite func() bool) {
	l.mu.Lock()
	l.term = &term{ctx: ctx, mayWrite: mayWrite}
	l.mu.Unlock()
	l.Poke()
}

// Poke says that something has changed.
func (l *Loop) Poke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := state.Latest(l.clock.Now().Add(interval), l.notBefore)
	isLeading := l.term != nil && l.term.ctx.Err() == nil
	if isLeading && (l.due.IsZero() || at.Before(l.due)) {
		l.setDue(at)
	}
}

// setDue needs the lock.
func (l *Loop) setDue(at time.Time) {
	l.due = at
	if l.isRunning {
		return
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = l.clock.AfterFunc(at.Sub(l.clock.Now()), l.run)
}

func (l *Loop) run() {
	l.mu.Lock()
	if l.isRunning {
		l.mu.Unlock()
		return // a timer rang just as it was being stopped
	}
	current := l.term
	l.isRunning = true
	l.due = time.Time{}
	l.timer = nil
	l.mu.Unlock()

	again, mustPause := l.round(current)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.isRunning = false
	pause := interval
	if mustPause {
		pause = retryInterval
		again = l.clock.Now()
	}
	l.notBefore = l.clock.Now().Add(pause)
	if next := state.Earliest(again, l.due); !next.IsZero() {
		l.setDue(state.Latest(next, l.notBefore))
	}
}

// round returns when the next is wanted, or zero. mustPause says that it failed, or had no leave to write.
func (l *Loop) round(t *term) (again time.Time, mustPause bool) {
	if t.ctx.Err() != nil {
		return time.Time{}, false
	}
	if !t.mayWrite() {
		return time.Time{}, true
	}
	if !t.hasBegun {
		t.hasBegun = true
		l.writer.forget() // another leader may have written since our last term
	}
	ctx, cancel := timers.WithTimeout(t.ctx, l.clock, roundTimeout)
	defer cancel()
	now := l.clock.Now()
	again, err := l.writer.Apply(ctx, l.plan(now), now)
	if err != nil && t.ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "A write failed, and will be tried again")
		return time.Time{}, true
	}
	return again, false
}
