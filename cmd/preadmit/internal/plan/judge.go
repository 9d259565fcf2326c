package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// patience is how long after the last step a rollout with no deadline may take.
const patience = 6 * time.Hour

// judge decides whether a cluster of some size is enough under one policy.
type judge struct {
	*planner
	policy simulator.Policy
	// pendingAnyway counts the pods that were already Pending in each workload that the changes do not touch. Such a
	// workload only has to end no worse off.
	pendingAnyway map[string]int
}

// verdict is the outcome for one size. limitedBy is empty if the size is enough.
type verdict struct {
	seconds   float64
	limitedBy string
	// workload and blockedBy give the detail behind limitedBy.
	workload  string
	blockedBy []simulator.Blocker

	upgrade   *simulator.Upgrade
	peakNodes int
	lowest    map[string]int
	// lostVolumes names the workloads that are excused because a lost node or zone had their volumes.
	lostVolumes sets.Set[string]
	unmodelled  []trace.Unmodelled
}

func (p *planner) newJudge(ctx context.Context, policy simulator.Policy) (*judge, error) {
	j := &judge{planner: p, policy: policy, pendingAnyway: map[string]int{}}
	today := p.sized(p.sizesNow(), false)
	if len(p.Changes) == 0 || len(nodesOf(today)) == 0 {
		return j, nil
	}
	before, err := j.run(ctx, today, p.Seeds[0], p.start-time.Millisecond)
	for _, w := range before.Workloads {
		if !p.mustFinish.Has(w.Name) {
			j.pendingAnyway[w.Name] = w.Pending
		}
	}
	return j, err
}

func (j *judge) run(ctx context.Context, t *trace.Trace, seed int64, duration time.Duration) (simulator.Run, error) {
	options := simulator.Options{
		Policy:          j.policy,
		Seed:            seed,
		Duration:        min(duration, trace.MaxDuration),
		StopOnRejection: true,
		Detail:          j.Survive == AnyNode,
	}
	result, err := simulator.Replay(ctx, t, []simulator.Options{options}, j.Progress)
	if err != nil {
		return simulator.Run{}, err
	}
	return result.Runs[0], nil
}

// try replays a cluster with pools of these sizes. The sizes are enough only if every seed passes.
func (j *judge) try(ctx context.Context, sizes []int) (verdict, error) {
	t := j.sized(sizes, j.Autoscale)
	v := verdict{lowest: map[string]int{}, lostVolumes: sets.New[string]()}
	// Running on past the deadline tells a slow rollout from a stuck one.
	overtime := max(patience, 2*j.Within)
	if slices.Max(sizes) == 0 && len(nodesOf(t)) == 0 {
		overtime = time.Second // a scheduler with no node tries every pod for ever
	}
	var first simulator.Run
	for _, seed := range slices.Backward(j.Seeds) {
		run, err := j.run(ctx, t, seed, time.Duration(whatif.LastStep(t))+overtime)
		if err != nil {
			return v, err
		}
		starts := map[string]time.Duration{}
		for _, w := range run.Workloads {
			if _, bystander := j.pendingAnyway[w.Name]; w.InRollout && !bystander {
				starts[w.Name] = j.start
			}
		}
		j.findFault(run, j.start, &v)
		if v.limitedBy == "" {
			v.seconds = max(v.seconds, j.findSlow(run, starts, &v).Seconds())
		}
		if v.limitedBy != "" {
			return v, nil
		}
		first = run
		v.note(run, false)
	}
	calm := whatif.LastStep(t) + trace.Duration(time.Duration(v.seconds)*time.Second+time.Hour)
	for _, r := range j.rehearsals(t, first, calm, &v) {
		if err := j.rehearse(ctx, t, r, &v); err != nil || v.limitedBy != "" {
			return v, err
		}
	}
	return v, nil
}

// note adds a run that passed to the verdict, which keeps the worst value of each figure.
func (v *verdict) note(run simulator.Run, disrupted bool) {
	v.peakNodes = max(v.peakNodes, run.PeakNodes)
	if run.Upgrade != nil && (v.upgrade == nil || run.Upgrade.Seconds > v.upgrade.Seconds) {
		v.upgrade = run.Upgrade
	}
	for _, w := range run.Workloads {
		if lowest, known := v.lowest[w.Name]; disrupted && (!known || w.LowestAvailable < lowest) {
			v.lowest[w.Name] = w.LowestAvailable
		}
	}
}

func (j *judge) findFault(run simulator.Run, since time.Duration, v *verdict) {
	v.limitedBy = rejectionSince(since.Seconds(), run)
	if v.limitedBy != "" {
		return
	}
	for _, w := range run.Workloads {
		allowed, bystander := j.pendingAnyway[w.Name]
		switch {
		case w.LostVolume && since > j.start && (j.Lose != nil || j.Survive != ""):
			v.lostVolumes.Insert(w.Name)
		case bystander && w.Pending > allowed || !bystander && !w.Finished:
			v.limitedBy = cmp.Or(w.LimitedBy, "pods that never become ready") + ", for " + w.Name
			v.workload = w.Name
			v.blockedBy = run.BlockedBy
			return
		}
	}
	refuses := len(run.BlockedBy) > 0 && run.BlockedBy[0].Kind == "PodDisruptionBudget"
	if refuses || run.Upgrade != nil && run.Upgrade.Replaced < run.Upgrade.Nodes {
		v.limitedBy = "a drain that does not end"
		v.blockedBy = run.BlockedBy
	}
	if refuses {
		v.limitedBy = run.BlockedBy[0].String()
	}
}

// findSlow returns how long the slowest of some workloads took from its start.
func (j *judge) findSlow(run simulator.Run, starts map[string]time.Duration, v *verdict) (longest time.Duration) {
	for _, w := range run.Workloads {
		start, timed := starts[w.Name]
		took := (time.Duration(w.AvailableSeconds*float64(time.Second)) - start).Round(time.Millisecond)
		if !timed || took <= longest {
			continue
		}
		longest = took
		if j.Within > 0 && took > j.Within {
			v.limitedBy = fmt.Sprintf("time, for %s, which takes %v", w.Name, took.Round(time.Second/10))
			if w.LimitedBy != "" {
				v.limitedBy += " and waits for " + w.LimitedBy
			}
		}
	}
	return longest
}

func rejectionSince(seconds float64, run simulator.Run) string {
	i := slices.IndexFunc(run.Rejections, func(r simulator.Rejection) bool { return r.AtSeconds >= seconds })
	if i < 0 {
		return ""
	}
	return "rejections with " + run.Rejections[i].Reason
}
