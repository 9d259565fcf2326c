//go:build linux

package cluster

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage returns the most memory, in bytes, that the process has held, and its CPU time.
func (p *Process) Usage() (peakMemory uint64, cpu time.Duration) {
	process, err := procfs.NewProc(p.command.Process.Pid)
	p.cluster.Must(err)
	status, err := process.NewStatus()
	p.cluster.Must(err)
	stat, err := process.Stat()
	p.cluster.Must(err)
	return status.VmHWM, time.Duration(stat.CPUTime() * float64(time.Second))
}
