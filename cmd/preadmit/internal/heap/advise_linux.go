package heap

import (
	"context"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// chunkSize is small because Go writes zeros to the whole of an allocation if any part of it was used before.
const chunkSize = 16 << 20

// prepareMemory asks the kernel to back so many bytes of free heap with huge pages. Many systems give those only
// to a program that asks, and Go does not ask. If the kernel refuses, only speed is lost.
func prepareMemory(ctx context.Context, size int) {
	addresses := adviseHugePages(size / chunkSize)
	// Go's heap grows into what it has freed, and the advice stays with those addresses.
	runtime.GC()
	go faultInAhead(ctx, addresses)
}

// faultInAhead maps each chunk's pages shortly before the heap grows into it, so that the replay does not wait
// for page faults.
func faultInAhead(ctx context.Context, addresses []uintptr) {
	const lead = 3 * chunkSize
	for i, address := range addresses {
		reached := func(context.Context) (bool, error) {
			return read("/memory/classes/heap/objects:bytes")+lead >= uint64(i*chunkSize), nil
		}
		if wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, reached) != nil {
			return
		}
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, chunkSize, unix.MADV_POPULATE_WRITE)
	}
}

func adviseHugePages(chunks int) (addresses []uintptr) {
	held := make([][]byte, chunks)
	for i := range held {
		held[i] = make([]byte, chunkSize)
		_ = unix.Madvise(held[i], unix.MADV_HUGEPAGE)
		addresses = append(addresses, uintptr(unsafe.Pointer(&held[i][0])))
	}
	return addresses
}
