package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/report"
	"github.com/preadmit/preadmit/simulator/scenarios"
)

const maxSeeds = 100000

type replayFlags struct {
	output          *outputFormat
	policies        []string
	seed            int64
	seeds           int
	pluginIn        []string
	sources         sourceFlags
	duration        time.Duration
	everyRejection  bool
	stockSchedulers bool
}

func newReplay() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:   "replay [SOURCE...]",
		Short: "Replay a trace, a dump or a log under each policy, and compare",
		Long: `Replay what a cluster did, and compare what kubelets reject.

` + sourceHelp + ` With none, the ` + scenarios.Default + ` scenario runs.

Policies:
  recorded  the recorded bindings; only the kubelets' verdicts are computed
  stock     controllers and stock schedulers decide again
  plugin    as stock, with the KubeletAdmission plugin
  gate      as plugin, with the gate on every binding`,
		Example: `  preadmit replay
  preadmit replay overhead --seeds 100
  preadmit replay audit.log.gz --policy recorded --all
  preadmit replay nodes.yaml app.yaml --scheduler-config scheduler.yaml -o json`,
		RunE: flags.run,
	}
	flags.output = addOutputFlag(command)
	f := command.Flags()
	f.StringSliceVar(&flags.policies, "policy", nil, "policies to compare (default: all that the source allows)")
	f.Int64Var(&flags.seed, "seed", 1, "the first seed")
	f.IntVar(&flags.seeds, "seeds", 1, "how many seeds to run")
	f.StringSliceVar(&flags.pluginIn, "plugin-in", nil, "schedulers that get the plugin (default: all but default-scheduler, or that one if alone)")
	f.BoolVar(&flags.stockSchedulers, "stock-schedulers", false, "run the gate policy with stock schedulers only")
	flags.sources.addTo(command)
	completeWith(command, "policy", "recorded", "stock", "plugin", "gate")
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
	t, err := f.sources.load(command, sources)
	if err != nil {
		return err
	}
	options := f.options(simulator.PoliciesFor(t))
	bar := newBar(command, int64(len(options)), "runs")
	result, err := simulator.Replay(command.Context(), t, options, func() { _ = bar.Add(1) })
	if err != nil {
		return err
	}
	printNotes(command, report.Notes(result))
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
