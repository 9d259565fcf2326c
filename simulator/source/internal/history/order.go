package history

// A log does not say when a binding was stored, only that it was between the
// request and the answer. Where two bindings to one node overlap, a wrong guess
// rejects the wrong pod, and every later verdict on that node goes wrong with it.

import (
	"cmp"
	"slices"
	"time"
)

// orderBindings sets each binding's storedAt. Overlapping ones go in the order
// of their requests, unless the kubelet's verdicts show another.
func (b *builder) orderBindings() {
	byNode := map[string][]*Pod{}
	for _, p := range b.podOrder {
		if p.binding.happened() {
			byNode[p.node] = append(byNode[p.node], p)
		}
	}
	var overlapping, byVerdict int
	for _, pods := range byNode {
		slices.SortStableFunc(pods, func(x, y *Pod) int { return x.binding.Received.Compare(y.binding.Received) })
		var last time.Time
		for len(pods) > 0 {
			// Any that was requested before the first answer may have been stored first.
			firstAnswer, open := pods[0].binding.Done, 1
			for ; open < len(pods) && pods[open].binding.Received.Before(firstAnswer); open++ {
				if done := pods[open].binding.Done; done.Before(firstAnswer) {
					firstAnswer = done
				}
			}
			first := slices.MinFunc(pods[:open], func(x, y *Pod) int { return cmp.Compare(x.lateness(), y.lateness()) })
			if open > 1 {
				overlapping++
			}
			if i := slices.Index(pods, first); i > 0 {
				byVerdict++
				copy(pods[1:], pods[:i])
			}
			if first.storedAt = firstAnswer; b.precision == Requests && !firstAnswer.After(last) {
				first.storedAt = last.Add(time.Nanosecond)
			}
			last, pods = first.storedAt, pods[1:]
		}
	}
	if byVerdict > 0 {
		b.Notef("%s: %d bindings overlap in time with a later one to the same node; the order of the requests decides for %d, and the recorded verdict had to decide for %d",
			b.origin, overlapping, overlapping-byVerdict, byVerdict)
	}
}

// lateness is what the kubelet's verdict says of when a pod came: one that it preempted early, and one that it rejected late.
func (p *Pod) lateness() int {
	switch {
	case p.end.Preempted():
		return -1
	case p.end.Rejected():
		return +1
	default:
		return 0
	}
}
