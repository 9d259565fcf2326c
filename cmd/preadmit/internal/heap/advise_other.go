//go:build !linux

package heap

func prepareMemory(_, _ int) {}
