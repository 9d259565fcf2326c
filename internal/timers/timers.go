// Package timers lets one piece of code run on the wall clock in a cluster, and
// on a simulated clock in a replay.
//
// Such code starts concurrent work only with AfterFunc, and waits only in Sleep or
// in an API request. It holds no lock while it waits.
package timers

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// Clock tells the time, and runs functions later, each as a task of its own.
type Clock interface {
	clock.PassiveClock
	AfterFunc(d time.Duration, f func()) clock.Timer
}

// Sleeper is a Clock on which a task can also wait.
type Sleeper interface {
	Clock
	// Sleep returns an error if ctx ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

// Wall is the real clock.
type Wall struct{ clock.RealClock }

// Sleep implements Sleeper.
func (Wall) Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WithTimeout is context.WithTimeout on any clock.
func WithTimeout(parent context.Context, c Clock, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := c.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// Poll waits until a condition holds. It returns an error if ctx ends first.
func Poll(ctx context.Context, c Sleeper, interval time.Duration, holds func() bool) error {
	for !holds() {
		if err := c.Sleep(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}
