package engine

import "time"

// queued keeps the times in the heap itself, which spares a cache miss for each comparison.
type queued struct {
	at    time.Duration
	order uint64
	*Event
}

func (q *queued) before(other *queued) bool {
	return q.at < other.at || q.at == other.at && q.order < other.order
}

// eventHeap is a binary heap. container/heap takes twice as long, in calls through its interface.
type eventHeap []queued

func (h *eventHeap) push(event queued) {
	*h = append(*h, event)
	events := *h
	i := len(events) - 1
	for i > 0 {
		parent := (i - 1) / 2
		if !event.before(&events[parent]) {
			break
		}
		events[i] = events[parent]
		i = parent
	}
	events[i] = event
}

// pop drops the earliest.
func (h *eventHeap) pop() {
	events := *h
	last := len(events) - 1
	moved := events[last]
	i := 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && events[child+1].before(&events[child]) {
			child++
		}
		if !events[child].before(&moved) {
			break
		}
		events[i] = events[child]
		i = child
	}
	events[i] = moved
	events[last] = queued{}
	*h = events[:last]
}
