package controllers

import (
	"cmp"
	"time"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// stageProgress is how far a canary or blue-green rollout has got.
type stageProgress struct {
	passed int
	// until is when the pause ends, once the stage's pods are available.
	until *time.Duration
}

func (c deployments) limitsOfStage(r rollout) (mostNew, leastOld int32) {
	behaviour, _ := trace.BehaviourOf(r.Annotations) // checked when the trace was read
	replicas := *r.Spec.Replicas
	p := &stageProgress{}
	if len(r.old) == 0 || len(behaviour.Stages) == 0 {
		return replicas, 0
	}
	if r.current != nil {
		p = cmp.Or(c.stages[r.current.UID], p)
		c.stages[r.current.UID] = p
	}
	now := c.Engine.Elapsed()
	for p.passed < len(behaviour.Stages) {
		stage := behaviour.Stages[p.passed]
		mostNew = (replicas*int32(stage.Percent) + 99) / 100
		if p.until == nil && r.current != nil && r.current.Status.AvailableReplicas >= mostNew {
			p.until = new(now + stage.Pause)
		}
		if p.until != nil && *p.until <= now {
			p.passed++
			p.until = nil
			continue
		}
		if p.until != nil {
			c.enqueueAfter(engine.KeyOf(r), *p.until-now)
		}
		if behaviour.KeepOld {
			return mostNew, replicas
		}
		return mostNew, replicas - mostNew
	}
	return replicas, 0
}
