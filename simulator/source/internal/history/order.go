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
			firstAnswer := pods[0].binding.Done
			open := 1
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
			first.storedAt = firstAnswer
			if b.precision == Requests && !firstAnswer.After(last) {
				first.storedAt = last.Add(time.Nanosecond)
			}
			last = first.storedAt
			pods = pods[1:]
		}
	}
	if byVerdict > 0 {
		b.Notef("%s: %d bindings overlap in time with a later one to the same node; the order of the requests decides for %d, and the recorded verdict had to decide for %d",
			b.origin, overlapping, overlapping-byVerdict, byVerdict)
	}
}

// lateness orders overlapping bindings by the kubelet's verdicts. A pod that it preempted must have come early,
// and one that it rejected late.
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
