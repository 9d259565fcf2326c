package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/report"
	"github.com/preadmit/preadmit/simulator/scenarios"
)

const (
	maxSeeds = 100000
	// mostNotes keeps a large input from burying the result. JSON has them all.
	mostNotes = 10
)

type replayFlags struct {
	output           *outputFormat
	policies         []string
	seed             int64
	seeds            int
	pluginIn         []string
	schedulerConfigs []string
	duration         time.Duration
	everyRejection   bool
	stockSchedulers  bool
}

func newReplay() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:   "replay [SOURCE...]",
		Short: "Replay a trace or an audit log under each policy, and compare",
		Long: `Replay a trace or an API server audit log, and compare what kubelets reject.

A SOURCE is a file, a folder, - for standard input, or a built-in scenario.
Several make one trace. With none, the ` + scenarios.Default + ` scenario runs.

Policies:
  recorded  the recorded bindings; only the kubelets' verdicts are computed
  stock     controllers and stock schedulers decide again
  plugin    as stock, with the KubeletAdmission plugin
  gate      as plugin, with the gate on every binding`,
		Example: `  preadmit replay
  preadmit replay overhead --seeds 100
  preadmit replay audit.log.gz --policy recorded --all
  preadmit replay nodes.yaml app.yaml --scheduler-config scheduler.yaml -o json`,
		ValidArgsFunction: cobra.FixedCompletions(scenarios.Names(), cobra.ShellCompDirectiveDefault),
		RunE:              flags.run,
	}
	flags.output = addOutputFlag(command)
	f := command.Flags()
	f.StringSliceVar(&flags.policies, "policy", nil, "policies to compare (default: all that the source allows)")
	f.Int64Var(&flags.seed, "seed", 1, "the first seed")
	f.IntVar(&flags.seeds, "seeds", 1, "how many seeds to run")
	f.StringSliceVar(&flags.pluginIn, "plugin-in", nil, "schedulers that get the plugin (default: all but default-scheduler, or that one if alone)")
	f.BoolVar(&flags.stockSchedulers, "stock-schedulers", false, "run the gate policy with stock schedulers only")
	f.StringArrayVar(&flags.schedulerConfigs, "scheduler-config", nil, "a KubeSchedulerConfiguration `file`; repeat it for each scheduler process")
	f.DurationVar(&flags.duration, "duration", 0, "simulated time after which a busy run is cut off (default: the trace's)")
	f.BoolVar(&flags.everyRejection, "all", false, "explain every rejection, not one of each reason")
	return command
}

func (f *replayFlags) run(command *cobra.Command, sources []string) error {
	if f.seeds < 1 || f.seeds > maxSeeds {
		return badUsage("--seeds must be between 1 and %d", maxSeeds)
	}
	if len(sources) == 0 {
		sources = []string{scenarios.Default}
	}
	t, err := simulator.Load(simulator.Sources{Names: sources, SchedulerConfigs: f.schedulerConfigs, Stdin: command.InOrStdin()})
	if err != nil {
		return err
	}
	options := f.options(simulator.PoliciesFor(t))
	step, finish := showProgress(command.ErrOrStderr(), len(options))
	result, err := simulator.Replay(command.Context(), t, options, step)
	finish()
	if err != nil {
		return err
	}
	notes := report.Notes(result)
	if extra := len(notes) - mostNotes; extra > 0 {
		notes = append(notes[:mostNotes], fmt.Sprintf("%d more are in the output of -o json", extra))
	}
	for _, note := range notes {
		command.PrintErrln("note:", note)
	}
	if *f.output == outputJSON {
		return report.JSON(command.OutOrStdout(), result)
	}
	return report.Text(command.OutOrStdout(), result, f.everyRejection)
}

func (f *replayFlags) options(policies []simulator.Policy) []simulator.Options {
	if len(f.policies) > 0 {
		policies = nil
		for _, name := range f.policies {
			if policy := simulator.Policy(name); !slices.Contains(policies, policy) {
				policies = append(policies, policy)
			}
		}
	}
	var options []simulator.Options
	for _, policy := range policies {
		for i := range int64(f.seeds) {
			options = append(options, simulator.Options{Policy: policy, Seed: f.seed + i, PluginIn: f.pluginIn, StockSchedulers: f.stockSchedulers, Duration: f.duration})
		}
	}
	return options
}

// showProgress counts finished runs on one line of a terminal, and is silent elsewhere.
func showProgress(w io.Writer, total int) (step, finish func()) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil, func() {}
	}
	var mu sync.Mutex
	done := 0
	step = func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		_, _ = fmt.Fprintf(w, "\r%d of %d runs", done, total)
	}
	return step, func() { _, _ = fmt.Fprint(w, "\r\x1b[K") }
}
