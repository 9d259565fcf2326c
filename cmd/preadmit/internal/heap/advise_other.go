//go:build !linux

package heap

import "context"

func prepareMemory(context.Context, int) {}
