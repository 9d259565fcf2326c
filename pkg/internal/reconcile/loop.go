package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// interval is the least time between two rounds.
	interval = 100 * time.Millisecond
	// retryInterval follows a round that failed, or that had no leave to write.
	retryInterval = time.Second
	roundTimeout  = 5 * time.Second
)

// Clock is the loop's source of time. A simulator gives its own.
type Clock interface {
	clock.PassiveClock
	AfterFunc(d time.Duration, f func()) clock.Timer
}

// Loop runs a round soon after each Poke, and when the last round asked for one. It is safe for concurrent use.
type Loop struct {
	clock  Clock
	plan   func(now time.Time) Wishes
	writer *Writer

	// round keeps two rounds from overlapping.
	round sync.Mutex

	mu   sync.Mutex
	term *term
	// due is when timer rings. It is zero while no timer is set.
	due, notBefore time.Time
	timer          clock.Timer
}

// term is one spell as the leader.
type term struct {
	ctx      context.Context
	mayWrite func() bool
	begun    bool
}

// NewLoop returns a loop that does nothing until Lead is called. No two calls of plan overlap.
func NewLoop(clock Clock, plan func(now time.Time) Wishes, writer *Writer) *Loop {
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
func (l *Loop) Poke() { l.runAt(l.clock.Now().Add(interval)) }

func (l *Loop) runAt(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at = state.Latest(at, l.notBefore)
	if l.term == nil || !l.due.IsZero() && !at.Before(l.due) {
		return
	}
	if !l.due.IsZero() {
		l.timer.Stop()
	}
	l.due, l.timer = at, l.clock.AfterFunc(at.Sub(l.clock.Now()), l.run)
}

func (l *Loop) run() {
	l.round.Lock()
	defer l.round.Unlock()
	l.mu.Lock()
	current := l.term
	l.due = time.Time{}
	l.mu.Unlock()
	if current.ctx.Err() != nil {
		return
	}
	if !current.mayWrite() {
		l.pause(retryInterval)
		return
	}
	if !current.begun {
		current.begun = true
		l.writer.forget() // another leader may have written since our last term
	}
	ctx, cancel := context.WithTimeout(current.ctx, roundTimeout)
	defer cancel()
	now := l.clock.Now()
	again, err := l.writer.Apply(ctx, l.plan(now), now)
	if err != nil && current.ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "A write failed, and will be tried again")
		l.pause(retryInterval)
	} else if !again.IsZero() {
		l.runAt(state.Latest(again, l.clock.Now().Add(interval)))
	}
}

// pause has the next round wait, whatever changes meanwhile.
func (l *Loop) pause(length time.Duration) {
	until := l.clock.Now().Add(length)
	l.mu.Lock()
	l.notBefore = until
	if !l.due.IsZero() && l.timer.Stop() {
		l.due = time.Time{}
	}
	l.mu.Unlock()
	l.runAt(until)
}
