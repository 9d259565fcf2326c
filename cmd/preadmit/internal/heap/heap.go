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
	// leastLive is the heap below which Go does not collect, at the default percentage.
	leastLive = 4 << 20
	mostPods  = 200_000
	// A pod stays in memory at about 4 KiB, and leaves ten times that as garbage.
	livePerPod, garbagePerPod = 4 << 10, 8 << 10
)

// PrepareFor changes no result, and lasts until ctx ends. It does nothing for a small trace, or if the user has tuned the collector.
func PrepareFor(ctx context.Context, t *trace.Trace) {
	pods := min(podsIn(t), mostPods)
	if pods < largeFrom || os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	before := debug.SetGCPercent(-1) // until allowGarbage sets it
	context.AfterFunc(ctx, func() { debug.SetGCPercent(before) })
	prepareMemory(ctx, pods*(livePerPod+garbagePerPod)*3/2)
	allowGarbage(ctx, uint64(pods*garbagePerPod))
}

// podsIn counts each workload once, at its largest.
func podsIn(t *trace.Trace) (pods int) {
	largest := map[[3]string]int{}
	for object := range t.AllObjects() {
		key := [3]string{trace.KindOf(object), object.GetNamespace(), object.GetName()}
		if more := trace.ReplicasOf(object) - largest[key]; more > 0 {
			largest[key], pods = largest[key]+more, pods+more
		}
	}
	return pods
}

// allowGarbage has the collector wait for this much, or for its default if that is more. A fixed
// percentage would collect most often at the start, and take the most memory at the end.
func allowGarbage(ctx context.Context, bytes uint64) {
	debug.SetGCPercent(int(max(100*bytes/max(read("/gc/heap/live:bytes"), leastLive), 100)))
	// This runs after the next collection.
	runtime.AddCleanup(new(*byte), func(bytes uint64) {
		if ctx.Err() == nil {
			allowGarbage(ctx, bytes)
		}
	}, bytes)
}

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
