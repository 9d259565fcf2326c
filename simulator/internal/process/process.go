// Package process runs a shipped program inside the engine, with its own clock and network.
//
// The program's code is written to block. Each of its tasks is a coroutine, which
// hands control back to the engine whenever it sleeps or waits for the API server.
// So only one thing runs at a time, and a seed gives one history.
package process

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

var errKilled = errors.New("the process has been killed")

// Process is one run of a program, from its start until it exits or is killed. It implements timers.Sleeper.
type Process struct {
	// Name is that of its pod. Identity is its name in a Lease.
	Name, Identity string
	// Context ends when it is asked to stop.
	Context context.Context
	*network

	engine *engine.Engine
	signal context.CancelFunc
	skew   time.Duration
	isDead bool
	// held has what became due while it was frozen.
	frozenUntil time.Duration
	held        []func()

	// current is nil unless a task is running. waiting has the others, oldest first.
	current *task
	waiting []*task
	// isStarting makes requests take no time, so that the program is up before a trace begins.
	isStarting bool
}

// task is a coroutine.
type task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	// ctx can end its wait.
	ctx context.Context
	// waits counts them, so that the end of one cannot end a later one.
	waits int
}

// IsDead reports whether the process has exited or been killed.
func (p *Process) IsDead() bool { return p.isDead }

// IsStarting is true while a program is brought up before the trace begins. Nothing should take time then.
func (p *Process) IsStarting() bool { return p.isStarting }

// Do runs f as the process's own work: never if it is dead, and later if it is frozen. f must not block.
func (p *Process) Do(f func()) {
	if p.isDead {
		return
	}
	if p.engine.Elapsed() < p.frozenUntil || len(p.held) > 0 {
		p.held = append(p.held, f)
		return
	}
	f()
	p.endCancelledWaits()
}

// After is Do after a delay.
func (p *Process) After(delay time.Duration, f func()) *engine.Event {
	return p.engine.After(delay, func() { p.Do(f) })
}

// Go starts a task, and returns when that first blocks or ends. Call it within Do.
func (p *Process) Go(f func()) {
	t := &task{}
	// Every wait ends when the process is killed, so no task needs to be stopped from outside.
	t.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		f()
	})
	p.run(t)
}

func (p *Process) run(t *task) {
	caller := p.current
	p.current = t
	t.resume()
	p.current = caller
}

// wait blocks the current task until begin's wake is called, or ctx ends. wake must be called from an event of the engine.
func (p *Process) wait(ctx context.Context, begin func(wake func())) error {
	if err := p.interruption(ctx); err != nil {
		return err
	}
	t := p.current
	t.ctx = ctx
	this := t.waits
	begin(func() {
		p.Do(func() {
			if t.waits == this {
				p.wake(t)
			}
		})
	})
	p.waiting = append(p.waiting, t)
	t.yield(struct{}{})
	return p.interruption(ctx)
}

func (p *Process) interruption(ctx context.Context) error {
	if p.isDead {
		return errKilled
	}
	return context.Cause(ctx)
}

func (p *Process) wake(t *task) {
	t.waits++
	p.waiting = slices.DeleteFunc(p.waiting, func(other *task) bool { return other == t })
	p.run(t)
}

// endCancelledWaits follows all work, since any of it may have ended a context.
func (p *Process) endCancelledWaits() {
	for p.current == nil {
		i := slices.IndexFunc(p.waiting, func(t *task) bool { return p.isDead || t.ctx.Err() != nil })
		if i < 0 {
			return
		}
		p.wake(p.waiting[i])
	}
}

// kill lets each task run to its end. None can reach the clock or the network any more.
func (p *Process) kill() {
	p.isDead = true
	p.held = nil
	p.signal()
	p.endCancelledWaits()
}

func (p *Process) freeze(until time.Duration) {
	p.frozenUntil = max(p.frozenUntil, until)
	p.engine.At(until, p.thaw)
}

func (p *Process) thaw() {
	if p.engine.Elapsed() < p.frozenUntil {
		return
	}
	held := p.held
	p.held = nil
	for _, f := range held {
		p.Do(f)
	}
}

// Now returns the time on the process's own machine.
func (p *Process) Now() time.Time { return p.engine.Now().Add(p.skew) }

// Since implements clock.PassiveClock.
func (p *Process) Since(t time.Time) time.Duration { return p.Now().Sub(t) }

// AfterFunc runs f as a task. Its timer can only be stopped, and does not make a cluster busy.
func (p *Process) AfterFunc(delay time.Duration, f func()) clock.Timer {
	t := &timer{}
	t.event = p.After(delay, func() {
		// A timer may be stopped after it has become due, by work that was held before it.
		if !t.isOver {
			t.isOver = true
			p.Go(f)
		}
	})
	t.event.Idle = true
	return t
}

type timer struct {
	clock.Timer
	event  *engine.Event
	isOver bool
}

func (t *timer) Stop() bool {
	wasPending := !t.isOver
	t.isOver = true
	t.event.Stop()
	return wasPending
}

// Sleep blocks the current task. It does not make a cluster busy.
func (p *Process) Sleep(ctx context.Context, length time.Duration) error {
	return p.wait(ctx, func(wake func()) { p.engine.After(length, wake).Idle = true })
}

// AwaitEnd blocks the current task until ctx ends.
func (p *Process) AwaitEnd(ctx context.Context) {
	_ = p.wait(ctx, func(func()) {}) // it can end in no other way
}
