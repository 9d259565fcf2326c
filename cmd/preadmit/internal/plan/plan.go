// Package plan finds how many nodes a rollout needs, by replaying it on clusters
// of different sizes. docs/plan/capacity.md describes the search.
package plan

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Question is what to plan for.
type Question struct {
	Trace *trace.Trace
	// Changes are the rollout. Without any, it is the trace's own.
	Changes []trace.Object
	// Within, if set, is how long the rollout may take.
	Within   time.Duration
	Policies []simulator.Policy
	Seeds    []int64
	// Autoscale has further nodes boot when an autoscaler asks, and not stand ready.
	Autoscale bool
	// Shapes names the workloads to find room for; see shapes for the default.
	Shapes []string
	// Progress is called after each run, from any goroutine.
	Progress func()
}

// Answer has, for each policy, a Plan for each pool.
type Answer struct {
	Plans    []Plan    `json:"plans"`
	Headroom *Headroom `json:"headroom,omitempty"`
	Notes    []string  `json:"notes,omitempty"`
}

// Plan is the fewest nodes that will do if only one pool changes, or if all may grow.
type Plan struct {
	Policy simulator.Policy `json:"policy"`
	// Pool is empty if all may grow.
	Pool string `json:"pool"`
	// Enough is false if not even the most nodes will do. The sizes are then those.
	Enough bool `json:"enough"`
	// Best marks the policy's cheapest plan, or without prices its smallest.
	Best  bool       `json:"best"`
	Pools []PoolSize `json:"pools"`
	// Nodes and PricePerHour are of all pools.
	Nodes        int      `json:"nodes"`
	PricePerHour *float64 `json:"pricePerHour"`
	// RolloutSeconds is that of the slowest seed.
	RolloutSeconds float64 `json:"rolloutSeconds"`
	// LimitedBy says why one node fewer will not do: a resource, a rejection, or time.
	LimitedBy string `json:"limitedBy"`
}

// PoolSize is a pool's nodes now and as planned.
type PoolSize struct {
	Name  string `json:"name"`
	Now   int    `json:"now"`
	Nodes int    `json:"nodes"`
}

type planner struct {
	Question
	// base has pools, and the changes as steps.
	base  *trace.Trace
	start time.Duration
	pools []pool
}

// Solve answers a question. A fault in it is a *trace.Error.
func Solve(ctx context.Context, q Question) (*Answer, error) {
	base, err := whatif.Versions(WithPools(q.Trace))
	if err != nil {
		return nil, err
	}
	if len(q.Changes) > 0 {
		base = whatif.WithChanges(base, q.Changes)
	}
	start, rolled := base.Rollout()
	if len(rolled) == 0 {
		base.Notes = append(base.Notes, "no workload changes, so these sizes leave no room to surge; give the next manifests with -f")
	}
	p := &planner{Question: q, base: base, start: time.Duration(start), pools: poolsOf(base)}
	if len(p.pools) == 0 {
		return nil, trace.Position{}.Errorf("there are only control-plane nodes; add a NodePool, as docs/plan/capacity.md shows")
	}
	shapes, err := p.shapes()
	if err != nil {
		return nil, err
	}
	answer := &Answer{Notes: base.Notes}
	var last *judge
	var plans []Plan
	for _, policy := range q.Policies {
		if last, err = p.newJudge(ctx, policy); err != nil {
			return nil, err
		}
		if plans, err = last.plans(ctx); err != nil {
			return nil, err
		}
		answer.Plans = append(answer.Plans, plans...)
	}
	if i := slices.IndexFunc(plans, func(plan Plan) bool { return plan.Best }); i >= 0 && len(shapes) > 0 {
		answer.Headroom, err = last.headroom(ctx, shapes, plans[i])
	}
	return answer, err
}

// Enough reports whether the last policy has a plan.
func (a *Answer) Enough() bool {
	last := a.Plans[len(a.Plans)-1].Policy
	return slices.ContainsFunc(a.Plans, func(p Plan) bool { return p.Policy == last && p.Enough })
}

func (j *judge) plans(ctx context.Context) ([]Plan, error) {
	plans := make([]Plan, len(j.pools))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, pool := range j.pools {
		group.Go(func() (err error) {
			plans[i], err = j.fewest(groupCtx, j.sizesNow(), i, pool.Min)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(plans) > 1 && !slices.ContainsFunc(plans, func(p Plan) bool { return p.Enough }) {
		together, err := j.growAll(ctx)
		if err != nil {
			return nil, err
		}
		plans = append(plans, together)
	}
	markBest(plans)
	return plans, nil
}

// growAll starts with every pool at its most, and takes back what each can spare.
func (j *judge) growAll(ctx context.Context) (plan Plan, err error) {
	sizes, limit := j.sizesNow(), ""
	for i, pool := range j.pools {
		sizes[i] = pool.most()
	}
	for i, pool := range j.pools {
		if plan, err = j.fewest(ctx, sizes, i, pool.now()); err != nil || !plan.Enough {
			limit = plan.LimitedBy
			break
		}
		sizes[i], limit = plan.Pools[i].Nodes, cmp.Or(limit, plan.LimitedBy)
	}
	plan.Pool, plan.LimitedBy = "", limit
	return plan, err
}

// fewest searches one pool's size, from its size now.
func (j *judge) fewest(ctx context.Context, sizes []int, i, least int) (Plan, error) {
	sizes, verdicts := slices.Clone(sizes), map[int]verdict{}
	n, err := search(least, j.pools[i].now(), j.pools[i].most(), func(n int) (passes bool, err error) {
		sizes[i] = n
		verdicts[n], err = j.try(ctx, sizes)
		return verdicts[n].limitedBy == "", err
	})
	plan := Plan{Policy: j.policy, Pool: j.pools[i].Name, Enough: n <= j.pools[i].most(), RolloutSeconds: verdicts[n].seconds, LimitedBy: verdicts[n-1].limitedBy}
	sizes[i] = min(n, j.pools[i].most())
	price, priced := 0.0, true
	for k, pool := range j.pools {
		plan.Pools, plan.Nodes = append(plan.Pools, PoolSize{pool.Name, pool.now(), sizes[k]}), plan.Nodes+sizes[k]
		if priced = priced && pool.PricePerHour != nil; priced {
			price += float64(float64(sizes[k]) * *pool.PricePerHour)
		}
	}
	if priced {
		plan.PricePerHour = &price
	}
	return plan, err
}

func markBest(plans []Plan) {
	cost := func(p Plan) float64 { return *cmp.Or(p.PricePerHour, new(float64(p.Nodes))) }
	best := -1
	for i, plan := range plans {
		if plan.Enough && (best < 0 || cost(plan) < cost(plans[best])) {
			best = i
		}
	}
	if best >= 0 {
		plans[best].Best = true
	}
}
