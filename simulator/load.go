package simulator

import (
	"io"

	"github.com/preadmit/preadmit/simulator/source"
	"github.com/preadmit/preadmit/simulator/source/files"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Sources says what to replay.
type Sources struct {
	// Names are files, folders, built-in scenarios, or - for Stdin. Together
	// they make one trace. docs/plan/sources.md lists the formats.
	Names []string
	// SchedulerConfigs are KubeSchedulerConfiguration files.
	SchedulerConfigs []string
	Stdin            io.Reader
}

// Load reads sources into one trace. A fault in them is a *trace.Error.
func Load(sources Sources) (*trace.Trace, error) {
	loader := source.Loader{Walker: files.Walker{Stdin: sources.Stdin}}
	return loader.Load(sources.Names, sources.SchedulerConfigs)
}
