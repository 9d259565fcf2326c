package timers_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/preadmit/preadmit/internal/timers"
)

func TestAWaitEndsWithItsConditionOrItsTimeout(t *testing.T) {
	for holdsAfter, want := range map[time.Duration]time.Duration{0: 0, 2500 * time.Millisecond: 3 * time.Second, time.Hour: 10500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			ctx, cancel := timers.WithTimeout(t.Context(), timers.Wall{}, 10500*time.Millisecond)
			defer cancel()
			err := timers.Poll(ctx, timers.Wall{}, time.Second, func() bool { return time.Since(start) >= holdsAfter })
			timedOut := errors.Is(context.Cause(ctx), context.DeadlineExceeded)
			if took := time.Since(start); took != want || timedOut != (holdsAfter > want) || timedOut != (err != nil) {
				t.Errorf("a condition that holds after %v gives %v after %v", holdsAfter, err, took)
			}
		})
	}
}
