package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/internal/terminal"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// failures are what --fail-on can name. Zero rejections alone is easy, if nothing runs.
var failures = map[string]func(simulator.Run) bool{
	"rejections":  func(r simulator.Run) bool { return r.Rejected > 0 },
	"preemptions": func(r simulator.Run) bool { return r.KubeletPreempted+r.SchedulerPreempted > 0 },
	"unfinished":  func(r simulator.Run) bool { return !r.Finished },
	"violations":  func(r simulator.Run) bool { return len(r.Violations) > 0 },
	"pending":     func(r simulator.Run) bool { return r.Pending > 0 },
}

// unmodelled fails on the input, and not on a run. It is the only value of --fail-on that plan and sweep accept.
const unmodelled = "unmodelled"

func failureNames() []string { return append(slices.Sorted(maps.Keys(failures)), unmodelled) }

// failOnFlag is --fail-on.
type failOnFlag struct{ names, choices []string }

func (f *failOnFlag) addTo(command *cobra.Command, choices ...string) {
	f.choices = choices
	command.Flags().StringSliceVar(&f.names, "fail-on", nil, "exit with 1 if the result has any of: "+strings.Join(choices, ", "))
	completeWith(command, "fail-on", choices...)
}

func (f *failOnFlag) check() error {
	for _, name := range f.names {
		if !slices.Contains(f.choices, name) {
			return badUsage("--fail-on %q: choose from %s", name, strings.Join(f.choices, ", "))
		}
	}
	return nil
}

func (f *failOnFlag) judge(command *cobra.Command, runs []simulator.Run, leftOut []trace.Unmodelled) (err error) {
	for _, name := range distinct(f.names) {
		if name == unmodelled && len(leftOut) > 0 {
			command.PrintErrf("failed on %s, first for %s\n", name, terminal.Escape(leftOut[0].String()))
			err = errCheckFailed
		} else if i := slices.IndexFunc(runs, func(r simulator.Run) bool { return name != unmodelled && failures[name](r) }); i >= 0 {
			command.PrintErrf("failed on %s, first under --policy %s --seed %d\n", name, runs[i].Policy, runs[i].Seed)
			err = errCheckFailed
		}
	}
	return err
}
