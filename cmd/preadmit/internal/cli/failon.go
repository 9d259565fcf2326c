package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/simulator"
)

// failures are what --fail-on can name. Zero rejections alone is easy, if nothing runs.
var failures = map[string]func(simulator.Run) bool{
	"rejections":  func(r simulator.Run) bool { return r.Rejected > 0 },
	"preemptions": func(r simulator.Run) bool { return r.KubeletPreempted+r.SchedulerPreempted > 0 },
	"unfinished":  func(r simulator.Run) bool { return !r.Finished },
	"pending":     func(r simulator.Run) bool { return r.Pending > 0 },
}

func failureNames() []string { return slices.Sorted(maps.Keys(failures)) }

func checkFailOn(names []string) error {
	for _, name := range names {
		if failures[name] == nil {
			return badUsage("--fail-on %q: choose from %s", name, strings.Join(failureNames(), ", "))
		}
	}
	return nil
}

func failOn(command *cobra.Command, names []string, runs []simulator.Run) (err error) {
	for _, name := range distinct(names) {
		if i := slices.IndexFunc(runs, failures[name]); i >= 0 {
			command.PrintErrf("failed on %s, first under --policy %s --seed %d\n", name, runs[i].Policy, runs[i].Seed)
			err = errCheckFailed
		}
	}
	return err
}
