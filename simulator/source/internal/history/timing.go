package history

import (
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// pacedRun is how many evenly spaced writes in a row show a rate limit.
const pacedRun = 5

// pace is what one scheduler's writes show of it.
type pace struct {
	writes []write
	// lags are from a pod's creation to the scheduler's first write for it,
	// where the scheduler had nothing else to do.
	lags samples
	// lag is their usual range, or nil with none.
	lag *trace.Delay
	// interval is between writes while rate-limited, or zero if it never was.
	interval time.Duration
	burst    int32
}

type write struct {
	Span
	pod *Pod
}

func (b *builder) measureSchedulers() map[string]*pace {
	paces := map[string]*pace{}
	for _, h := range b.podOrder {
		name := h.pod.Spec.SchedulerName
		for _, attempt := range h.attempts {
			if paces[name] == nil {
				paces[name] = &pace{}
			}
			paces[name].writes = append(paces[name].writes, write{attempt, h})
		}
	}
	for _, p := range paces {
		slices.SortStableFunc(p.writes, func(x, y write) int { return x.Received.Compare(y.Received) })
		if b.precision != Seconds {
			p.measureRateLimit()
			p.measureLags()
		}
	}
	return paces
}

// measureRateLimit looks for a client's token bucket running dry: writes at
// even intervals, for pods that were all waiting before the first of them.
func (p *pace) measureRateLimit() {
	for start := 0; start+pacedRun < len(p.writes); start++ {
		run := p.writes[start : start+pacedRun+1]
		interval := run[pacedRun].Received.Sub(run[0].Received) / pacedRun
		if isPaced(run, interval) {
			p.interval = interval
			p.burst = burstOf(p.writes, interval)
			return
		}
	}
}

// isPaced reports whether the writes come at this interval. It allows for a busy machine, which delays some
// writes and answers.
func isPaced(run []write, interval time.Duration) bool {
	idle := 0
	for i, w := range run[1:] {
		previous := run[i]
		if (w.Received.Sub(previous.Received)-interval).Abs() > interval/4 || w.pod.creation.Done.After(run[0].Received) {
			return false
		}
		// A scheduler that only waits for each answer also writes evenly.
		if w.Received.Sub(previous.Done) > interval/2 {
			idle++
		}
	}
	return interval > 0 && 2*idle > len(run)
}

// burstOf returns the smallest bucket that lets the writes through.
func burstOf(writes []write, interval time.Duration) int32 {
	var owed, most float64
	for i, w := range writes {
		if i > 0 {
			owed = max(owed-float64(w.Received.Sub(writes[i-1].Received))/float64(interval), 0)
		}
		owed++
		most = max(most, owed)
	}
	return int32(math.Round(most))
}

func (p *pace) measureLags() {
	for i, w := range p.writes {
		created := w.pod.creation
		if !created.happened() || w.Span != w.pod.attempts[0] {
			continue
		}
		if i == 0 || p.writes[i-1].Done.Add(p.interval).Before(created.Done) {
			p.lags = append(p.lags, w.Received.Sub(created.Done))
		}
	}
	p.lag = p.lags.delay()
}

// slowestWatch is the lag that the plugin's default waits allow for.
const slowestWatch = time.Second

// isSuspect reports whether the lag is so long that the scheduler was more likely short of CPU. A log cannot
// tell the two apart, but only a late watch hides other pods from the plugin.
func (p *pace) isSuspect() bool { return p.lag != nil && p.lag.Max > slowestWatch }

func (p *pace) settings(name string) trace.Scheduler {
	s := trace.Scheduler{Name: name, WatchLag: p.lag, Burst: p.burst}
	if p.interval > 0 {
		s.QPS = float32(time.Second) / float32(p.interval)
	}
	return s
}

// seenUpTo estimates how far the scheduler's watch had got when it placed a pod.
func (p *pace) seenUpTo(h *Pod) time.Time {
	if (p.interval > 0 || p.lag == nil) && len(h.attempts) == 1 && h.creation.happened() {
		return h.creation.Done // it decided at once, and then queued for the rate limit
	}
	if p.lag != nil {
		return h.binding.Received.Add(-(p.lag.Min + p.lag.Max) / 2)
	}
	return h.binding.Received
}

func (b *builder) measureTiming(paces map[string]*pace) trace.Timing {
	var lags, latencies, reports, starts, stops samples
	for _, p := range paces {
		lags = append(lags, p.lags...)
	}
	for _, h := range b.podOrder {
		if h.binding.happened() {
			latencies = append(latencies, h.binding.Done.Sub(h.binding.Received))
			if !h.answered.IsZero() && b.firstAnswer[h.node].Before(h.binding.Done) {
				reports = append(reports, h.answered.Sub(h.binding.Done))
			}
		}
		if !h.running.IsZero() && !h.isStanding() {
			starts = append(starts, h.running.Sub(h.answered))
			if len(h.deletions) > 0 && h.ending.happened() {
				stops = append(stops, h.ending.Received.Sub(h.deletions[0].Done))
			}
		}
	}
	// A slow scheduler says nothing of the other watchers. A kubelet at least
	// has heard of a binding by the time that it answers.
	watchLag := lags.delay()
	if report := reports.delay(); watchLag != nil && report != nil {
		watchLag = &trace.Delay{Min: min(watchLag.Min, report.Min), Max: min(watchLag.Max, report.Max)}
	}
	if b.precision == Sightings {
		latencies = nil // a watch does not show them
	}
	return trace.Timing{
		WatchLag:     watchLag,
		APILatency:   latencies.delay(),
		StatusReport: reports.delay(),
		PodStart:     starts.delay(),
		PodStop:      stops.delay(),
	}
}

// TimingOf returns the delays that a dump's timestamps show.
func TimingOf(items []inventory.Item) trace.Timing {
	var boots, starts samples
	hasProbe := func(c v1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	add := func(to *samples, from, until metav1.Time) {
		if took := until.Sub(from.Time); took >= 0 && took < longestBoot {
			*to = append(*to, took)
		}
	}
	for _, item := range items {
		switch o := item.Object.(type) {
		case *v1.Node:
			if _, ready := nodeutil.GetNodeCondition(&o.Status, v1.NodeReady); ready != nil && ready.Status == v1.ConditionTrue {
				add(&boots, o.CreationTimestamp, ready.LastTransitionTime)
			}
		case *v1.Pod:
			// A probe's delay is added for each pod that has one.
			if podutil.IsPodReady(o) && o.Status.StartTime != nil && !slices.ContainsFunc(o.Spec.Containers, hasProbe) {
				add(&starts, *o.Status.StartTime, podutil.GetPodReadyCondition(o.Status).LastTransitionTime)
			}
		}
	}
	return trace.Timing{NodeReady: boots.delay(), PodStart: starts.delay()}
}

type samples []time.Duration

// delay is the range from the 10th to the 90th percentile, or nil with no samples.
func (s samples) delay() *trace.Delay {
	if len(s) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(s))
	// A watcher can hear of a write before its sender does.
	const shortest = time.Millisecond
	skip := len(sorted) / 10
	return &trace.Delay{Min: max(sorted[skip], shortest), Max: max(sorted[len(sorted)-1-skip], shortest)}
}
