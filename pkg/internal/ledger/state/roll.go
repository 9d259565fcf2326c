package state

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Roll is a cache. It lists a node's bound pods side by side in memory, so that
// drawing a statement needs no look-up by UID and no look at each pod's record.
type Roll []RollEntry

// RollEntry repeats the fields of a Pod that every statement reads.
type RollEntry struct {
	// object is the pod as the informer stores it, or nil. Only its address is used.
	object   *v1.Pod
	Resident *Resident
	PlacedAt time.Time
}

// with adds a pod, and takes its object over. A Pod is remembered for a while
// after it has left its node, and must not keep that much memory alive.
func (r Roll) with(p *Pod) Roll {
	entry := RollEntry{object: p.object, Resident: p.Resident, PlacedAt: p.PlacedAt}
	p.object = nil
	return append(r, entry)
}

func (r Roll) without(p *Pod) Roll {
	return slices.DeleteFunc(r, func(e RollEntry) bool { return e.Resident == p.Resident })
}

// SubtractFrom returns the pods that are not on the roll. hasAll says that every
// pod on the roll was among those given, as the very same object. That is usual
// for a scheduler's cache, which shares our informer.
func (r Roll) SubtractFrom(pods []*v1.Pod) (others []*v1.Pod, hasAll bool) {
	next := 0 // the two lists are mostly in the same order
	for _, pod := range pods {
		if next < len(r) && r[next].object == pod {
			next++
			continue
		}
		i := slices.IndexFunc(r, func(e RollEntry) bool { return e.object == pod })
		if i < 0 {
			others = append(others, pod)
			continue
		}
		next = i + 1
	}
	return others, len(pods)-len(others) == len(r)
}
