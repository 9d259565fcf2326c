package state

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Roll lists a node's bound pods side by side in memory. In a large cluster, a
// look at each pod's own record costs several cache misses.
type Roll []RollEntry

// RollEntry repeats the fields of a Pod that every statement reads.
type RollEntry struct {
	object   *v1.Pod
	Resident *Resident
	PlacedAt time.Time
}

// entryOf takes over the object, which must not outlive the entry: a Pod is remembered after it has left.
func entryOf(p *Pod) RollEntry {
	entry := RollEntry{p.object, p.Resident, p.PlacedAt}
	p.object = nil
	return entry
}

func (r Roll) with(p *Pod) Roll { return append(r, entryOf(p)) }

func (r Roll) replacing(old, p *Pod) Roll {
	for i := len(r) - 1; i >= 0; i-- { // it is most often the newest
		if r[i].Resident == old.Resident {
			r[i] = entryOf(p)
			break
		}
	}
	return r
}

func (r Roll) without(p *Pod) Roll {
	return slices.DeleteFunc(r, func(e RollEntry) bool { return e.Resident == p.Resident })
}

// SubtractFrom returns the pods that are not on the roll. ok says that every one on it was there, as the very same object.
// That is usual for a scheduler's cache, which shares our informer.
func (r Roll) SubtractFrom(pods []*v1.Pod) (others []*v1.Pod, ok bool) {
	next := 0 // the two lists are mostly in the same order
	for _, pod := range pods {
		if next < len(r) && r[next].object == pod {
			next++
		} else if i := slices.IndexFunc(r, func(e RollEntry) bool { return e.object == pod }); i >= 0 {
			next = i + 1
		} else {
			others = append(others, pod)
		}
	}
	return others, len(pods)-len(others) == len(r)
}
