package foreign

// A stock scheduler puts each pod on the emptiest node, so a burst of rivals
// fills a cluster as water would. The forecast finds the level: the share of
// every node that is still free once the rivals have landed. If that is 40%,
// then a pod of ours that fits into 40% of a node is safe there.

import (
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// sampleSize is how many nodes stand for the cluster, so that a forecast costs the same at any size.
	sampleSize = 64
	// More rivals are on their way than have been seen, and schedulers score more
	// than free room. So each lane counts caution times, plus nextBatch of its largest.
	caution   = 2
	nextBatch = 4
)

// Forecast is the rivals as one of our pods sees them. It is immutable after FindLevels.
type Forecast struct {
	// LargestRival is the size of the largest rival in flight.
	LargestRival admission.Grains
	// LowestLevel is the lowest level of any lane in any resource.
	LowestLevel float64
	// AnyUnschedulable says that some rival is unschedulable, and waits for room to open.
	AnyUnschedulable bool

	lanes []laneForecast
	// sample stands for all of the cluster's nodes, whose number is clusterSize.
	sample      []sampledNode
	clusterSize int
	// resources are those that our pod asks for.
	resources []v1.ResourceName
}

// laneForecast is one lane that counts against our pod.
type laneForecast struct {
	*lane
	// until is when its rivals stop counting. It is zero if they are unschedulable.
	until time.Time
	// levels has one level for each of the forecast's resources. It is nil if they are unschedulable.
	levels []float64
}

func (l *laneForecast) isUnschedulable() bool { return l.until.IsZero() }

type sampledNode struct {
	node  *v1.Node
	books *admission.Node
}

// Forecast picks the lanes that count against a pod of the named scheduler, and
// samples the nodes. The caller holds the ledger's lock, and calls FindLevels after releasing it.
func (ls *Lanes) Forecast(s *state.State, scheduler string, now time.Time) Forecast {
	var f Forecast
	for _, l := range ls.sorted {
		if l.phase != state.Unrefused && l.phase != state.Held {
			f.lanes = append(f.lanes, laneForecast{lane: l})
			f.AnyUnschedulable = true
			continue
		}
		// Two copies of the plugin would each wait for the other. The one whose name sorts first goes first.
		if l.phase == state.Held && scheduler <= l.scheduler {
			continue
		}
		until := l.activeAt.Add(s.Args.MaxHold.Duration)
		if l.landed {
			until = l.activeAt.Add(burstGap)
		}
		if now.Before(until) {
			f.lanes = append(f.lanes, laneForecast{lane: l, until: until})
		}
	}
	if f.anyInFlight() {
		f.clusterSize = len(s.Sorted)
		f.sample = sampleOf(s.Sorted)
	}
	return f
}

func (f *Forecast) anyInFlight() bool {
	return slices.ContainsFunc(f.lanes, func(l laneForecast) bool { return !l.isUnschedulable() })
}

// sampleOf takes nodes at even steps.
func sampleOf(nodes []*state.Node) []sampledNode {
	sample := make([]sampledNode, min(len(nodes), sampleSize))
	for i := range sample {
		n := nodes[i*len(nodes)/len(sample)]
		sample[i] = sampledNode{node: n.Object, books: n.Books}
	}
	return sample
}

// FindLevels finds each lane's level in each resource that the pod asks for.
func (f *Forecast) FindLevels(pod *admission.Pod) {
	f.LowestLevel = math.Inf(+1)
	if !f.anyInFlight() {
		return
	}
	f.resources = pod.Names()
	// usable has, for each lane, the indexes of the sampled nodes that its rivals may go to.
	usable := make([][]int, len(f.lanes))
	for i := range f.lanes {
		l := &f.lanes[i]
		if l.isUnschedulable() {
			continue
		}
		f.LargestRival = max(f.LargestRival, l.largest.Grains())
		l.levels = make([]float64, len(f.resources))
		usable[i] = f.usableBy(l.lane)
	}
	for r, name := range f.resources {
		loads := f.loadsIn(name, usable)
		for i := range f.lanes {
			l := &f.lanes[i]
			if l.isUnschedulable() {
				continue
			}
			l.levels[r] = levelOf(&loads, usable[i])
			f.LowestLevel = min(f.LowestLevel, l.levels[r])
		}
	}
}

func (f *Forecast) usableBy(l *lane) []int {
	usable := make([]int, 0, len(f.sample))
	for i, n := range f.sample {
		if !n.node.Spec.Unschedulable && l.placement.Allows(n.node, nil) {
			usable = append(usable, i)
		}
	}
	return usable
}

// load is one sampled node in one resource.
type load struct {
	allocatable, free float64
	// expected is the node's even part of all the lanes that may use it.
	expected float64
}

func (f *Forecast) loadsIn(name v1.ResourceName, usable [][]int) (loads [sampleSize]load) {
	for j, n := range f.sample {
		loads[j].allocatable = float64(n.books.Allocatable(name))
		loads[j].free = loads[j].allocatable - float64(n.books.Used(name))
	}
	for i, l := range f.lanes {
		total := caution*l.all.Request(name) + nextBatch*l.largest.Request(name)
		perNode := float64(total) * float64(len(f.sample)) / float64(f.clusterSize*len(usable[i]))
		for _, j := range usable[i] {
			loads[j].expected += perNode
		}
	}
	return loads
}

// levelOf searches for the largest share that these nodes can keep free, and still take their load.
func levelOf(loads *[sampleSize]load, nodes []int) (level float64) {
	if len(nodes) == 0 {
		return 0
	}
	for step := 0.5; step > 0.01; step /= 2 {
		var spare float64
		for _, j := range nodes {
			// The conversion keeps a processor from fusing two operations, which would round differently.
			kept := float64((level + step) * loads[j].allocatable)
			if loads[j].free > kept {
				spare += loads[j].free - kept
			}
			spare -= loads[j].expected
		}
		if spare >= 0 {
			level += step
		}
	}
	return level
}
