package openb

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/internal/document"
)

const sampleCount = 200

// visit is one pod's way through the cluster.
type visit struct {
	Outcome
	life
	object *v1.Pod
	node   *node
	leaves float64
}

type timeline struct {
	*bench
	now float64
	// waiting is in order of arrival, and running in order of departure.
	waiting, running []*visit
}

// visits returns the pods in order of arrival, and when the trace ends.
func (t *Trace) visits(load float64) (all []*visit, end float64, _ error) {
	for i, pod := range t.Pods {
		l := t.lives[pod.Name]
		l.arrives /= load
		all = append(all, &visit{Outcome: Outcome{Pod: pod}, life: l, object: objectOf(pod, i)})
		end = max(end, l.arrives)
		if load == 1 && !math.IsInf(l.lasts, 1) {
			end = max(end, l.arrives+l.lasts)
		}
	}
	if t.timeFault != nil || end == 0 {
		return nil, 0, cmp.Or(t.timeFault, document.Position{}.Errorf("the timed mode needs the times at which pods arrive, and this list has none"))
	}
	slices.SortStableFunc(all, func(a, b *visit) int { return cmp.Compare(a.arrives, b.arrives) })
	return all, end, nil
}

func (b *bench) follow(ctx context.Context, load float64) (run Run, _ error) {
	all, end, err := b.visits(load)
	t := &timeline{bench: b}
	coming := all
	for i := 1; i <= sampleCount && err == nil; i++ {
		until := end * (float64(i) / sampleCount)
		coming, err = t.advance(ctx, coming, until)
		run.Timeline = append(run.Timeline, Sample{
			Seconds:       until,
			Usage:         b.usage(),
			Waiting:       float64(len(t.waiting)),
			Fragmentation: b.measure(b.devices),
		})
	}
	if err != nil {
		return Run{}, err
	}
	var waits []float64
	for _, v := range all {
		if v.node == nil {
			v.WaitSeconds = end - v.arrives
		}
		run.Pods = append(run.Pods, v.Outcome)
		waits = append(waits, v.WaitSeconds)
	}
	slices.Sort(waits)
	run.Waits = &Waits{stat.Quantile(0.5, stat.Empirical, waits, nil), stat.Quantile(0.99, stat.Empirical, waits, nil)}
	mean := meanOf(run.Timeline)
	run.Placed = len(all) - len(t.waiting)
	run.Dropped = len(t.waiting)
	run.Usage = mean.Usage
	run.Fragmentation = mean.Fragmentation
	run.GPUAllocationPercent = mean.GPUPercent
	return run, nil
}

// advance plays arrivals and departures up to a time, and returns the pods that have yet to arrive. At any one
// moment, departures come first.
func (t *timeline) advance(ctx context.Context, coming []*visit, until float64) (_ []*visit, err error) {
	for err == nil {
		arrives := len(coming) > 0 && coming[0].arrives <= until
		switch {
		case len(t.running) > 0 && t.running[0].leaves <= until && (!arrives || t.running[0].leaves <= coming[0].arrives):
			err = t.depart(ctx)
		case arrives:
			t.now = coming[0].arrives
			if err = t.try(ctx, coming[0]); coming[0].node == nil {
				t.waiting = append(t.waiting, coming[0])
			}
			coming = coming[1:]
		default:
			return coming, nil
		}
	}
	return nil, err
}

// depart removes the next pod to leave, and offers its room to the waiting pods, oldest first. One that does not
// fit holds up no other.
func (t *timeline) depart(ctx context.Context) error {
	gone := t.running[0]
	t.running = t.running[1:]
	t.now = gone.leaves
	gone.node.apps[gone.app]--
	err := gone.node.release(gone.Request, gone.object, gone.Devices)
	for _, v := range t.waiting {
		if err == nil && gone.node.fits(v.Pod, v.life) {
			err = t.try(ctx, v)
		}
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(v *visit) bool { return v.node != nil })
	return err
}

func (t *timeline) try(ctx context.Context, v *visit) (err error) {
	name := v.Name
	v.Outcome, v.node, err = t.place(ctx, v.Pod, v.object)
	if err != nil {
		return fmt.Errorf("pod %s: %w", name, err)
	} else if v.node != nil {
		v.WaitSeconds = t.now - v.arrives
		v.leaves = t.now + v.lasts
		t.running = slices.Insert(t.running, sort.Search(len(t.running), func(i int) bool { return t.running[i].leaves > v.leaves }), v)
	}
	return nil
}
