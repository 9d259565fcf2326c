package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/preadmit/preadmit/internal/promise"
	"github.com/preadmit/preadmit/simulator/trace"
)

// strikes reports whether the trace has a fault of a chosen program. The gate's name is empty, and any other is a scheduler's.
func (c *Cluster) strikes(isChosen func(name string) bool) bool {
	return slices.ContainsFunc(c.trace.Steps, func(step trace.Step) bool {
		return step.Fault != nil && isChosen(step.Fault.Scheduler)
	})
}

// strike starts a fault. One of the gate does nothing in a run that has no gate.
func (c *Cluster) strike(fault *trace.Fault) error {
	now := c.Engine.Elapsed()
	c.audit.tell(func(checker *promise.Checker) {
		checker.Fault(now+fault.Length(), fault.Scheduler != "" || fault.Kind == trace.SlowWebhook)
		if fault.Kind == trace.Uninstall && c.Gate {
			checker.Uninstalled()
		}
	})
	switch {
	case c.Recorded:
	case fault.Kind == trace.SlowWebhook:
		c.API.SlowBindings(fault.By.Duration, now+time.Duration(fault.For))
	case fault.Scheduler != "":
		for _, s := range c.schedulers {
			if s.Serves(fault.Scheduler) {
				s.Strike(fault)
				return nil
			}
		}
		return fmt.Errorf("scheduler %s %w", fault.Scheduler, errNoTarget)
	case c.Gate:
		c.gate.Strike(fault)
	}
	return nil
}
