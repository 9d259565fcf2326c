// Package faults_test replays random clusters in which the gate and the schedulers meet faults.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/promise"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

var (
	seeds     = flag.Int("seeds", 200, "how many seeds to run")
	firstSeed = flag.Int("first-seed", 0, "the first of them")
	mostFound = flag.Int("most-found", 3, "how many failing seeds to shrink and print before stopping")
	only      = flag.String("only", "", "the one invariant to look for (default: all)")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func (s scenario) replay(ctx context.Context) (simulator.Run, error) {
	t := &trace.Trace{}
	if err := t.Read("trace.yaml", strings.NewReader(s.String())); err != nil {
		return simulator.Run{}, err
	}
	result, err := simulator.Replay(ctx, t, []simulator.Options{s.options}, nil)
	if err != nil {
		return simulator.Run{}, err
	}
	return result.Runs[0], nil
}

// breaks returns the first violation of an invariant, or nil. A scenario that cannot be replayed breaks none.
func (s scenario) breaks(ctx context.Context, invariant promise.Invariant) *promise.Violation {
	run, _ := s.replay(ctx)
	for _, violation := range run.Violations {
		if violation.Invariant == invariant {
			return &violation
		}
	}
	return nil
}

// shrink drops one document after another, for as long as the scenario still fails.
func (s scenario) shrink(stillFails func(scenario) bool) scenario {
	for shrank := true; shrank; {
		shrank = false
		for i := len(s.documents) - 1; i > 0; i-- {
			smaller := s
			smaller.documents = slices.Delete(slices.Clone(s.documents), i, i+1)
			if stillFails(smaller) {
				s = smaller
				shrank = true
			}
		}
	}
	return s
}

// report shrinks a scenario, and says how to replay it.
func (s scenario) report(ctx context.Context, seed int, invariant promise.Invariant) string {
	small := s.shrink(func(other scenario) bool { return other.breaks(ctx, invariant) != nil })
	return fmt.Sprintf("seed %d breaks %v\nSave this trace, and run: preadmit replay FILE --policy %s --stock-schedulers=%v --seed %d --fail-on violations\n%s",
		seed, small.breaks(ctx, invariant), s.options.Policy, s.options.StockSchedulers, s.options.Seed, small)
}

// tally shows that the scenarios reach the code that they are meant to.
type tally struct{ runs, running, denied, parked, rejected, failed int }

func (t *tally) add(run simulator.Run) {
	t.runs++
	t.running += run.Running
	t.denied += min(run.Denied, 1)
	t.parked += min(run.Parked, 1)
	t.rejected += min(run.Rejected, 1)
	t.failed += min(len(run.Violations), 1)
}

func TestThePromiseHoldsUnderFaults(t *testing.T) {
	var mu sync.Mutex
	var sum tally
	// count reports whether a failure is still worth shrinking.
	count := func(run simulator.Run) bool {
		mu.Lock()
		defer mu.Unlock()
		sum.add(run)
		return sum.failed <= *mostFound
	}
	ctx, enough := context.WithCancel(t.Context())
	defer enough()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	found := 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && ctx.Err() == nil; seed++ {
		group.Go(func() error {
			s := newScenario(seed)
			run, err := s.replay(t.Context())
			if err != nil {
				enough()
				return fmt.Errorf("seed %d: %w\n%s", seed, err, s)
			}
			run.Violations = slices.DeleteFunc(run.Violations, func(v promise.Violation) bool { return *only != "" && string(v.Invariant) != *only })
			if !count(run) || len(run.Violations) == 0 {
				return nil
			}
			t.Error(s.report(t.Context(), seed, run.Violations[0].Invariant))
			mu.Lock()
			defer mu.Unlock()
			found++
			if found == *mostFound {
				enough()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("of %d runs, %d broke the promise, %d had a denial, %d a parked pod and %d a rejection; %d pods ran at their ends",
		sum.runs, sum.failed, sum.denied, sum.parked, sum.rejected, sum.running)
	if sum.runs >= 100 && min(sum.denied, sum.parked, sum.rejected) < sum.runs/20 {
		t.Error("the scenarios are too easy to show anything")
	}
}
