package heap

import "syscall"

// adviseHugePages matters where transparent huge pages are only for those who ask, which Go does not.
func adviseHugePages(size int) {
	_ = syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE) // a refusal only costs speed
}
