// Package heap tunes the process's memory for a large replay, whose time goes mostly to cache misses.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	largeFrom = 10_000
	mostPods  = 200_000
	// A pod stays in memory at about 4 KiB, and leaves ten times that as garbage.
	livePerPod, garbagePerPod = 4 << 10, 7 << 10
)

// PrepareFor changes no result. It does nothing for a small trace, or if the user has tuned the collector.
func PrepareFor(ctx context.Context, t *trace.Trace) {
	pods := 0
	for object := range t.AllObjects() {
		pods += trace.ReplicasOf(object)
	}
	if pods < largeFrom || os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	pods = min(pods, mostPods)
	expected := pods * (livePerPod + garbagePerPod)
	prepareMemory(expected*3/2, expected*9/10)
	allowGarbage(ctx, uint64(pods*garbagePerPod))
}

// allowGarbage has the collector wait for this much, or for its default if that is more. A fixed
// percentage would collect most often at the start, and take the most memory at the end.
func allowGarbage(ctx context.Context, bytes uint64) {
	if ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(100*bytes/live[0].Value.Uint64(), 100)))
	runtime.AddCleanup(new(*byte), func(bytes uint64) { allowGarbage(ctx, bytes) }, bytes) // after the next collection
}
