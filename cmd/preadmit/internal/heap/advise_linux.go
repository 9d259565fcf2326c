package heap

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// chunkSize is small because Go writes zeros to the whole of an allocation if any part of it was used before.
const chunkSize = 16 << 20

// prepareMemory leaves free heap that the kernel backs with huge pages, which matters where they are
// only for those who ask, as Go does not. The part that is sure to be used gets its pages on another
// core. A refusal of either advice only costs speed.
func prepareMemory(size, sure int) {
	addresses := adviseHugePages(size / chunkSize)
	// Go's heap grows into what it has freed, and the advice stays with those addresses.
	runtime.GC()
	go func() {
		for _, address := range addresses[:sure/chunkSize] {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, chunkSize, unix.MADV_POPULATE_WRITE)
		}
	}()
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
