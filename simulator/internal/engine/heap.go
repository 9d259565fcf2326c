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
	events, i := *h, len(*h)-1
	for parent := (i - 1) / 2; i > 0 && event.before(&events[parent]); parent = (i - 1) / 2 {
		events[i], i = events[parent], parent
	}
	events[i] = event
}

// pop drops the earliest.
func (h *eventHeap) pop() {
	events, last := *h, len(*h)-1
	moved, i := events[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && events[child+1].before(&events[child]) {
			child++
		}
		if !events[child].before(&moved) {
			break
		}
		events[i], i = events[child], child
	}
	events[i], events[last], *h = moved, queued{}, events[:last]
}
