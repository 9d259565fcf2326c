package heap

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// prepareMemory leaves free heap that the kernel backs with huge pages, which matters where they
// are only for those who ask, as Go does not. A refusal of either advice only costs speed.
func prepareMemory(size, sure int) {
	region := make([]byte, size)
	_ = unix.Madvise(region, unix.MADV_HUGEPAGE)
	start := uintptr(unsafe.Pointer(unsafe.SliceData(region)))
	// Go's heap grows into what it has freed, and the advice stays with those addresses.
	runtime.GC()
	// The part that is sure to be used gets its pages on another core.
	go func() {
		const step = 16 << 20 // short enough not to hold up the runtime's own calls
		for offset := 0; offset+step <= sure; offset += step {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start+uintptr(offset), step, unix.MADV_POPULATE_WRITE)
		}
	}()
}
