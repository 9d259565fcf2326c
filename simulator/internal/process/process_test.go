package process_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/preadmit/preadmit/internal/timers"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/process"
	"github.com/preadmit/preadmit/simulator/trace"
)

// The program sleeps for 2 s, sends a write that takes 1 s, and waits 3 s at most for the answer. Each fault lasts 10 s.
func TestWhatEachFaultDoesToAWrite(t *testing.T) {
	const before, during = time.Second, 2500 * time.Millisecond
	for _, test := range []struct {
		fault trace.Fault
		at    time.Duration
		want  []string
	}{
		{fault: trace.Fault{Kind: trace.FailWrites, Resource: "jobs"}, at: before, want: []string{"3s stored", "3s answered"}},
		{fault: trace.Fault{Kind: trace.FailWrites}, at: before, want: []string{"3s InternalError"}},
		{fault: trace.Fault{Kind: trace.ConflictWrites}, at: before, want: []string{"3s Conflict"}},
		{fault: trace.Fault{Kind: trace.WithdrawRight, Resource: "pods"}, at: before, want: []string{"3s Forbidden"}},
		{fault: trace.Fault{Kind: trace.TimeOutWrites}, at: before, want: []string{"3s stored", "4s Timeout"}},
		{fault: trace.Fault{Kind: trace.CutOff}, at: before, want: []string{"5s context deadline exceeded"}},
		{fault: trace.Fault{Kind: trace.Freeze}, at: before, want: []string{"12s stored", "12s answered"}},
		{fault: trace.Fault{Kind: trace.Freeze}, at: during, want: []string{"3s stored", "12.5s answered"}},
		{fault: trace.Fault{Kind: trace.Crash}, at: during, want: []string{"2.5s the process has been killed", "3s stored", "15.5s stored", "15.5s answered"}},
		{fault: trace.Fault{Kind: trace.Restart}, at: during, want: []string{"2.5s context canceled", "3s stored", "15.5s stored", "15.5s answered"}},
	} {
		e := engine.New(1)
		var got []string
		note := func(what string) { got = append(got, fmt.Sprint(e.Elapsed(), " ", what)) }
		main := func(p *process.Process) {
			e.Fail(p.Sleep(p.Context, 2*time.Second))
			ctx, cancel := timers.WithTimeout(p.Context, p, 3*time.Second)
			defer cancel()
			note(describe(p.Call(ctx, process.Request{IsWrite: true, Resource: "pods"}, func() error {
				note("stored")
				return nil
			})))
			p.AwaitEnd(p.Context)
		}
		d := process.Deploy(t.Context(), e, process.Program{Replicas: 1, Main: main, Latency: trace.Exactly(time.Second), Leader: func() string { return "" }})
		test.fault.For = trace.Duration(10 * time.Second)
		e.At(test.at, func() { d.Strike(&test.fault) })
		if _, err := e.Run(t.Context(), time.Minute); err != nil {
			t.Fatal(err)
		}
		d.Close()
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s at %v: %s", test.fault.Kind, test.at, diff)
		}
	}
}

func describe(err error) string {
	if err == nil {
		return "answered"
	}
	if reason := apierrors.ReasonForError(err); reason != "" {
		return string(reason)
	}
	return err.Error()
}

func TestASkewedReplicaRestartsWithItsClockWrongAndThenRight(t *testing.T) {
	e := engine.New(1)
	var skews []time.Duration
	running := 0
	main := func(p *process.Process) {
		skews = append(skews, p.Now().Sub(e.Now()))
		running++
		p.AwaitEnd(p.Context)
		running--
	}
	d := process.Deploy(context.WithoutCancel(t.Context()), e, process.Program{Replicas: 1, Main: main, Leader: func() string { return "" }})
	fault := &trace.Fault{Kind: trace.SkewClock, For: trace.Duration(time.Minute)}
	fault.By.Duration = -time.Hour
	d.Strike(fault)
	_, err := e.Run(t.Context(), time.Hour)
	d.Close()
	if !cmp.Equal(skews, []time.Duration{0, -time.Hour, 0}) || running != 0 || err != nil {
		t.Errorf("the clocks were off by %v, %d tasks are left, and the run gave %v", skews, running, err)
	}
}
