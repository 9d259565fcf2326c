package foreign

// A stock scheduler puts each pod on the emptiest node, so a burst fills a
// cluster as water would. The forecast finds the level: the share of every node
// that stays free once the rivals have landed. Our pod is safe in that share,
// beside one stray rival. Elsewhere, as many rivals are expected as would fit.

import (
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// sampleSize is how many nodes stand for the cluster, so that a forecast costs the same at any size.
	sampleSize = 64
	// More rivals are on their way than have been seen, and scores weigh more than room.
	// So each lane is taken caution times, with nextBatch more of its largest.
	caution, nextBatch = 2, 4
	// mostSizes bounds the work on one node. If more sizes than that fit, the whole lane is taken to.
	mostSizes = 16
	// WakeWindow is how long after room opens on a node the unschedulable rivals
	// that fit there count as in flight. The same event woke them too.
	WakeWindow = 2 * time.Second
)

// Forecast is the rivals as one of our pods sees them. It is immutable once surveyed.
type Forecast struct {
	lanes  []outlook
	sample []sampled
	nodes  int

	names []v1.ResourceName
	// Stray covers the largest rival in flight, and LowestLevel is that of any lane and resource.
	Stray       admission.Grains
	LowestLevel float64
	// AnyParked says that some rival waits for room to open.
	AnyParked bool
}

type outlook struct {
	*lane
	// until is zero for rivals that wait for room to open.
	until time.Time
	// levels goes with names. It is nil if there is no telling where the rivals will go.
	levels []float64
}

type sampled struct {
	node  *v1.Node
	books *admission.Node
}

// Forecast takes what Survey needs from the state, for a pod of the named scheduler.
func (ls *Lanes) Forecast(s *state.State, scheduler string, now time.Time) (f Forecast) {
	flying := false
	for _, l := range ls.byKey {
		until := l.activeAt.Add(s.Args.MaxHold.Duration)
		if l.landed {
			until = l.activeAt.Add(burstGap)
		}
		switch {
		case l.phase != state.Flying && l.phase != state.Held:
			f.lanes, f.AnyParked = append(f.lanes, outlook{lane: l}), true
		// Two copies of the plugin would each wait for the other. The one whose name sorts first goes first.
		case now.Before(until) && (l.phase == state.Flying || l.scheduler < scheduler):
			f.lanes, flying = append(f.lanes, outlook{lane: l, until: until}), true
		}
	}
	if flying {
		f.nodes, f.sample = len(s.Sorted), make([]sampled, min(len(s.Sorted), sampleSize))
		for i := range f.sample {
			n := s.Sorted[i*f.nodes/len(f.sample)]
			f.sample[i] = sampled{n.Object, n.Books}
		}
	}
	return f
}

// Stands reports whether a forecast has the lanes of an earlier one, which need no second survey within one attempt.
func (f *Forecast) Stands(earlier *Forecast) bool {
	return slices.EqualFunc(f.lanes, earlier.lanes, func(a, b outlook) bool { return a.lane == b.lane })
}

// Survey finds each lane's level in the resources that the pod asks for. It needs no lock.
func (f *Forecast) Survey(pod *admission.Pod) {
	if f.LowestLevel = math.Inf(+1); !slices.ContainsFunc(f.lanes, func(o outlook) bool { return !o.until.IsZero() }) {
		return
	}
	f.names = pod.Names()
	open := make([][]int, len(f.lanes))
	for i, o := range f.lanes {
		if o.until.IsZero() {
			continue
		}
		f.Stray, f.lanes[i].levels, open[i] = max(f.Stray, o.largest.Grains()), make([]float64, len(f.names)), make([]int, 0, len(f.sample))
		for j, n := range f.sample {
			if !n.node.Spec.Unschedulable && o.placement.Allows(n.node, nil) {
				open[i] = append(open[i], j)
			}
		}
	}
	for r, name := range f.names {
		// Lanes share nodes, so each sampled node bears its part of every lane that may use it.
		var load, free, size [sampleSize]float64
		for j, n := range f.sample {
			size[j] = float64(n.books.Allocatable(name))
			free[j] = size[j] - float64(n.books.Used(name))
		}
		for i, o := range f.lanes {
			part := float64(caution*amountOf(o.all, name)+nextBatch*amountOf(o.largest, name)) * float64(len(f.sample)) / float64(f.nodes*len(open[i]))
			for _, j := range open[i] {
				load[j] += part
			}
		}
		for i, o := range f.lanes {
			if o.levels != nil {
				o.levels[r] = levelOf(open[i], &load, &free, &size)
				f.LowestLevel = min(f.LowestLevel, o.levels[r])
			}
		}
	}
}

// levelOf returns the largest share that these nodes keep free and still take their load.
func levelOf(nodes []int, load, free, size *[sampleSize]float64) (level float64) {
	for step := 0.5; step > 0.01 && len(nodes) > 0; step /= 2 {
		var spare float64
		for _, j := range nodes {
			// The conversion keeps any processor from fusing two operations, which would round differently.
			if above := free[j] - float64((level+step)*size[j]); above > 0 {
				spare += above
			}
			spare -= load[j]
		}
		if spare >= 0 {
			level += step
		}
	}
	return level
}

func amountOf(pod *admission.Pod, name v1.ResourceName) int64 {
	return (&admission.Node{}).Cost(pod, name)
}

// Site is one node, as rivals bear on it.
type Site struct {
	Node  *v1.Node
	Books admission.Node
	// Unnoticed is our own pods that rivals may have been placed without seeing.
	Unnoticed []*admission.Pod
	// WakeUntil is when the WakeWindow of the last room to open there ends.
	WakeUntil time.Time
}

// On returns the rivals' claims on a node.
func (f *Forecast) On(site *Site, a *claims.Applicant, now time.Time) (expected []claims.Claim) {
	var strays []admission.Arrival
	var stray claims.Claim
	for i := range f.lanes {
		o := &f.lanes[i]
		claim := claims.Claim{Holder: o.holder, Until: o.countsUntil(site, a)}
		if !now.Before(claim.Until) || !o.placement.Allows(site.Node, nil) {
			continue
		}
		all, largest := o.fitting(&site.Books)
		if all == nil {
			continue
		}
		if f.leavesRoom(o, site, a.Cost, largest) {
			strays, stray = append(strays, admission.Arrival{Pod: largest}), claims.Claim{Holder: o.holder, Until: state.Earliest(stray.Until, claim.Until)}
		} else {
			claim.Room = all
			expected = append(expected, claim)
		}
	}
	if len(strays) > 0 {
		_, stray.Room = admission.Total(strays)
		expected = append(expected, stray)
	}
	return expected
}

// countsUntil has a preemptor wait for no lower priority, which would take the room that it has made.
func (o *outlook) countsUntil(site *Site, a *claims.Applicant) time.Time {
	switch {
	case !a.YieldsTo(o.priority, site.Node.Name):
		return time.Time{}
	case o.until.IsZero():
		return site.WakeUntil
	default:
		return o.until
	}
}

// fitting totals the rivals that fit, or returns nil. It measures each size alone, because any mix of them may come.
func (l *lane) fitting(books *admission.Node) (all, largest *admission.Pod) {
	var fitting []admission.Arrival
	for _, size := range l.sizes {
		if size.Copies = min(size.Copies, books.RoomFor(size.Pod, nil)); size.Copies == 0 {
			continue
		}
		if fitting = append(fitting, size); len(fitting) > mostSizes {
			return l.all, l.largest
		}
	}
	if len(fitting) == 0 {
		return nil, nil
	}
	return admission.Total(fitting)
}

// leavesRoom reports whether the rivals will take no more of the node than one stray does, or stop short of our pods.
func (f *Forecast) leavesRoom(o *outlook, site *Site, pod, stray *admission.Pod) bool {
	for r, level := range o.levels {
		name, books := f.names[r], &site.Books
		var unnoticed int64
		for _, own := range site.Unnoticed {
			unnoticed += books.Cost(own, name)
		}
		seenFree, kept := books.Allocatable(name)-books.Used(name)+unnoticed, int64(level*float64(books.Allocatable(name)))
		if one := books.Cost(stray, name); one > 0 && seenFree-one > kept && unnoticed+books.Cost(pod, name)+one > kept {
			return false
		}
	}
	return o.levels != nil
}
