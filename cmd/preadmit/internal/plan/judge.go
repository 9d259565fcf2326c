package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// patience is how long after the last step a rollout with no deadline may take.
const patience = 6 * time.Hour

// judge says whether a cluster will do under one policy.
type judge struct {
	*planner
	policy simulator.Policy
	// pendingAnyway is for the workloads that the changes leave alone, which need only be no worse off.
	pendingAnyway map[string]int
}

// verdict has no limitedBy if the cluster will do.
type verdict struct {
	seconds   float64
	limitedBy string
}

func (p *planner) newJudge(ctx context.Context, policy simulator.Policy) (*judge, error) {
	j := &judge{planner: p, policy: policy, pendingAnyway: map[string]int{}}
	if len(p.Changes) == 0 {
		return j, nil
	}
	before, err := j.run(ctx, p.sized(p.sizesNow(), false), p.Seeds[0], p.start-time.Millisecond)
	for _, w := range before.Workloads {
		j.pendingAnyway[w.Name] = w.Pending
	}
	for _, change := range p.Changes {
		delete(j.pendingAnyway, simulator.WorkloadName(change))
	}
	return j, err
}

func (j *judge) run(ctx context.Context, t *trace.Trace, seed int64, duration time.Duration) (simulator.Run, error) {
	options := simulator.Options{Policy: j.policy, Seed: seed, Duration: min(duration, trace.MaxDuration), StopOnRejection: true}
	result, err := simulator.Replay(ctx, t, []simulator.Options{options}, j.Progress)
	if err != nil {
		return simulator.Run{}, err
	}
	return result.Runs[0], nil
}

// try needs every seed to pass.
func (j *judge) try(ctx context.Context, sizes []int) (v verdict, _ error) {
	t := j.sized(sizes, j.Autoscale)
	for _, seed := range j.Seeds {
		// Running on past the deadline tells a slow rollout from a stuck one.
		run, err := j.run(ctx, t, seed, time.Duration(whatif.LastStep(t))+max(patience, 2*j.Within))
		if err != nil {
			return verdict{}, err
		}
		this := j.assess(run)
		if this.limitedBy != "" {
			return verdict{limitedBy: this.limitedBy}, nil
		}
		v.seconds = max(v.seconds, this.seconds)
	}
	return v, nil
}

func (j *judge) assess(run simulator.Run) (v verdict) {
	start := j.start.Seconds()
	if limit := rejectionSince(start, run); limit != "" {
		return verdict{limitedBy: limit}
	}
	var slowest simulator.Workload
	for _, w := range run.Workloads {
		allowed, bystander := j.pendingAnyway[w.Name]
		if bystander && w.Pending > allowed || !bystander && !w.Finished {
			return verdict{limitedBy: whyUnfinished(w, run)}
		}
		if w.InRollout && !bystander && w.AvailableSeconds > slowest.AvailableSeconds {
			slowest = w
		}
	}
	took := time.Duration(max(slowest.AvailableSeconds-start, 0) * float64(time.Second)).Round(time.Millisecond)
	if v.seconds = took.Seconds(); j.Within > 0 && took > j.Within {
		if v.limitedBy = fmt.Sprintf("time, for %s, which takes %v", slowest.Name, took.Round(time.Second/10)); slowest.LimitedBy != "" {
			v.limitedBy += " and waits for " + slowest.LimitedBy
		}
	}
	return v
}

func whyUnfinished(w simulator.Workload, run simulator.Run) string {
	_, name, _ := strings.Cut(w.Name, "/")
	if i := slices.IndexFunc(run.Notes, func(note string) bool { return strings.Contains(note, " "+name) }); i >= 0 {
		return run.Notes[i] // its pods could not be created
	}
	return cmp.Or(w.LimitedBy, "pods that never become ready") + ", for " + w.Name
}

func rejectionSince(seconds float64, run simulator.Run) string {
	i := slices.IndexFunc(run.Rejections, func(r simulator.Rejection) bool { return r.AtSeconds >= seconds })
	if i < 0 {
		return ""
	}
	return "rejections with " + run.Rejections[i].Reason
}
