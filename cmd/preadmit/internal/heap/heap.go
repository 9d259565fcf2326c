// Package heap tunes the process's memory for a large replay, whose time goes mostly to cache misses.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	largeFrom   = 10_000
	mostPods    = 200_000
	bytesPerPod = 16 << 10
)

// PrepareFor changes no result. It does nothing for a small trace, or if the user has tuned the collector.
func PrepareFor(t *trace.Trace, runs int) {
	pods := 0
	for object := range t.AllObjects() {
		pods += trace.ReplicasOf(object)
	}
	if pods < largeFrom || os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if runs == 1 { // several side by side need the memory
		debug.SetGCPercent(200)
	}
	// Go's heap grows into what it has freed, and the advice stays with those addresses.
	adviseHugePages(min(pods, mostPods) * bytesPerPod)
	runtime.GC()
}
