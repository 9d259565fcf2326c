package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/internal/causes"
)

const (
	reasonTopology = "TopologyAffinityError"
	// mostOrders bounds the search through the orders in which pods in flight may land.
	mostOrders = 256
)

var topologyRule = Rule{
	Reason:    reasonTopology,
	Handler:   "topologymanager.Manager",
	Pattern:   `resources cannot be allocated with topology locality`,
	Cause:     causes.Alignment,
	Remedy:    askForWholeCores,
	KnownFrom: "NodeResourceTopology objects",
	blame:     blameTopology,
}

func blameTopology(_ string, needs *Needs) (Finding, Trait) {
	if needs.aligned == nil {
		return Crowding, needs.trait(TraitController)
	}
	return Crowding, needs.trait(TraitAligned)
}

// Zone is one NUMA node's resources.
type Zone struct{ Allocatable, Available v1.ResourceList }

// Topology mirrors a topology manager with the policy single-numa-node. It is immutable.
type Topology struct {
	podScope bool
	// names lists the resources that some zone hands out. No other is aligned.
	names []v1.ResourceName
	// free and size have a row of len(names) for each zone.
	free, size []int64
	// used is what all zones together have handed out, for each of names.
	used []int64
}

// NewTopology takes the zones in the order of their IDs.
func NewTopology(podScope bool, zones []Zone) *Topology {
	t := &Topology{podScope: podScope}
	for _, zone := range zones {
		for name, quantity := range zone.Allocatable {
			if quantity.Sign() > 0 && !slices.Contains(t.names, name) {
				t.names = append(t.names, name)
			}
		}
	}
	slices.Sort(t.names)
	t.used = make([]int64, len(t.names))
	for _, zone := range zones {
		for i, name := range t.names {
			allocatable := zone.Allocatable[name]
			available := zone.Available[name]
			t.free = append(t.free, available.Value())
			t.size = append(t.size, allocatable.Value())
			t.used[i] += allocatable.Value() - available.Value()
		}
	}
	return t
}

// Emptied returns the zones with no pod in them.
func (t *Topology) Emptied() *Topology {
	return &Topology{podScope: t.podScope, names: t.names, free: t.size, size: t.size, used: make([]int64, len(t.names))}
}

// Equal reports whether two reports say the same.
func (t *Topology) Equal(other *Topology) bool {
	return t == other || t != nil && other != nil && t.podScope == other.podScope &&
		slices.Equal(t.names, other.names) && slices.Equal(t.free, other.free) && slices.Equal(t.used, other.used)
}

// Concerns reports whether the pod takes anything that the zones hand out.
func (t *Topology) Concerns(pod *Aligned) bool {
	return pod != nil && slices.ContainsFunc(t.names, func(name v1.ResourceName) bool { return pod.Total(name) > 0 })
}

// Covers returns how many of the pods, from the first, fit in what the zones show as taken.
func (t *Topology) Covers(pods []*Aligned) int {
	left := slices.Clone(t.used)
	for covered, pod := range pods {
		for i, name := range t.names {
			left[i] -= pod.lasting(name)
			if left[i] < 0 {
				return covered
			}
		}
	}
	return len(pods)
}

// With returns the zones once the pod has arrived, or nil if it is rejected.
// The kubelet takes the first zone with room.
func (t *Topology) With(pod *Aligned) *Topology {
	next := *t
	next.free = slices.Clone(t.free)
	containers := pod.containers
	if t.podScope {
		containers = []alignedContainer{pod.asOne()}
	}
	spare := make([]reusable, len(t.names))
	for _, container := range containers {
		zone := next.zoneFor(container, spare)
		if zone < 0 {
			return nil
		}
		for i, name := range t.names {
			amount := container.amount(name)
			if amount == 0 {
				continue
			}
			reused := min(amount, spare[i].amount)
			next.free[zone*len(t.names)+i] -= amount - reused
			spare[i] = reusable{zone: zone, amount: spare[i].amount - reused}
			if container.exits {
				spare[i].amount += amount
			}
		}
	}
	return &next
}

// reusable is what init containers have left. It ties later containers to their zone.
type reusable struct {
	zone   int
	amount int64
}

// zoneFor returns the first zone that has room for the container, or -1.
func (t *Topology) zoneFor(container alignedContainer, spare []reusable) int {
	zones := len(t.free) / max(len(t.names), 1)
	for zone := range zones {
		if t.hasRoom(zone, container, spare) {
			return zone
		}
	}
	return -1
}

func (t *Topology) hasRoom(zone int, container alignedContainer, spare []reusable) bool {
	for i, name := range t.names {
		amount := container.amount(name)
		if amount == 0 {
			continue
		}
		tiedElsewhere := spare[i].amount > 0 && spare[i].zone != zone
		if tiedElsewhere || amount > t.free[zone*len(t.names)+i]+spare[i].amount {
			return false
		}
	}
	return true
}

// Freed returns the zones as they are at best after a pod has left. Nothing says
// which zone it left, so its room is added to every zone.
func (t *Topology) Freed(pod *Aligned) *Topology {
	next := *t
	next.free = slices.Clone(t.free)
	for i := range next.free {
		next.free[i] += pod.Total(t.names[i%len(t.names)])
	}
	return &next
}

// Admit returns nil if every one of the pods is admitted, in whatever order they arrive.
// It also says no where there are too many orders to try.
func (t *Topology) Admit(pods ...*Aligned) *Rejection {
	budget := mostOrders
	if t.admitsEveryOrder(pods, &budget) {
		return nil
	}
	return &Rejection{Reason: reasonTopology, message: "Resources cannot be allocated with Topology locality"}
}

func (t *Topology) admitsEveryOrder(pods []*Aligned, budget *int) bool {
	if len(pods) == 0 {
		*budget--
	}
	for i, first := range pods {
		if slices.ContainsFunc(pods[:i], first.equal) {
			continue
		}
		next := t.With(first)
		if next == nil || *budget <= 0 || !next.admitsEveryOrder(slices.Concat(pods[:i], pods[i+1:]), budget) {
			return false
		}
	}
	return true
}
