// Package engine is the simulator's clock and event loop.
//
// It is single-threaded. Events run in order of time, and within one moment in
// the order that they were set, so one seed always gives one history.
package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/clock"
)

// Engine runs events on a simulated clock.
type Engine struct {
	// Intercept, if set, is offered each message of each pipe. If it returns true, the delivery is left to it, so that it can try every order.
	Intercept func(pipe string, deliver func()) bool

	seed    uint64
	start   time.Time
	elapsed time.Duration
	events  eventHeap
	count   uint64
	// lastIgnored is when the last message arrives that has no event.
	lastIgnored time.Duration
	err         error
	stopped     bool
}

// New returns an engine at the start of a run.
func New(seed int64) *Engine {
	e := &Engine{seed: uint64(seed)}
	// Timestamps have whole seconds, and kubelets sort by them. Where the
	// seconds fall is part of the luck of a run.
	e.start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).Add(e.Dice("start").Between(0, time.Second))
	return e
}

// Now returns the simulated time.
func (e *Engine) Now() time.Time { return e.start.Add(e.elapsed) }

// Since returns the simulated time since t.
func (e *Engine) Since(t time.Time) time.Duration { return e.Now().Sub(t) }

// Elapsed returns the simulated time since the start.
func (e *Engine) Elapsed() time.Duration { return e.elapsed }

// After runs f after a delay.
func (e *Engine) After(delay time.Duration, f func()) *Event { return e.At(e.elapsed+delay, f) }

// At runs f at a time since the start, or next if that has passed.
func (e *Engine) At(at time.Duration, f func()) *Event {
	e.count++
	event := &Event{run: f}
	e.events.push(queued{max(at, e.elapsed), e.count, event})
	return event
}

// IdleTimer is After for code that expects a clock's timer, and only ever stops it.
func (e *Engine) IdleTimer(delay time.Duration, f func()) clock.Timer {
	event := e.After(delay, f)
	event.Idle = true
	return timer{event: event}
}

type timer struct {
	clock.Timer
	event *Event
}

func (t timer) Stop() bool { return t.event.Stop() }

// Fail ends the run with an error, unless it is nil or one came before.
func (e *Engine) Fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// Stop ends the run after this event.
func (e *Engine) Stop() { e.stopped = true }

// Run runs events up to a time since the start. quiet says that only idle ones are left.
func (e *Engine) Run(ctx context.Context, until time.Duration) (quiet bool, err error) {
	for len(e.events) > 0 && e.err == nil {
		if e.stopped {
			return false, nil
		}
		event := e.events[0]
		if event.run != nil && event.at > until {
			e.elapsed = until
			return e.lastIgnored <= until && !slices.ContainsFunc(e.events, func(e queued) bool { return e.run != nil && !e.Idle }), nil
		}
		e.events.pop()
		if run := event.run; run != nil {
			e.elapsed = event.at
			event.run = nil
			run()
		}
		e.Fail(ctx.Err())
	}
	e.elapsed = max(e.elapsed, min(e.lastIgnored, until))
	return e.lastIgnored <= until, e.err
}

// Event is something that will happen.
type Event struct {
	// Idle marks an event that does not make a cluster busy, such as a retry.
	Idle bool

	run func()
}

// Stop cancels the event, and reports whether it was still to come.
func (e *Event) Stop() bool {
	pending := e.run != nil
	e.run = nil
	return pending
}
