package cli

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/plan"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

const assumptionsPreface = `# What preadmit plan assumes. Edit it, and pass it beside the dump.
# - Fill in each pool's pricePerHour, and check min and max.
# - nodeReady and podStart are from the dump where it shows them. Other delays are defaults.
# - To assume no injected sidecar, empty a webhook's inject.
`

type planFlags struct {
	output              *outputFormat
	sources             sourceFlags
	seeds               seedFlags
	manifests, policies []string
	workloads           []string
	within              time.Duration
	autoscale, init     bool
	survive             string
	instances           instanceFlags
	rehearsals          rehearsalFlags
	failOn              failOnFlag
}

func newPlan() *cobra.Command {
	flags := planFlags{sources: sourceFlags{asItStands: true}}
	command := &cobra.Command{
		Use:   "plan [SOURCE...] [-f manifests]",
		Short: "Find the fewest nodes, or the cheapest pool, for a rollout",
		Long: `Find how many nodes of each pool let a rollout finish in time with no rejection,
and how many more replicas fit afterwards. It rolls out the -f manifests, or
without them the changes in SOURCE. With --instance-type it needs no SOURCE.
It exits with 1 if no size is enough.

` + sourceHelp,
		Example: `  preadmit plan rollout --within 30s    # rollout is a built-in scenario
  preadmit plan -f deploy/ --instance-type m6i.xlarge,m6i.2xlarge --zones 3 --survive zone
  preadmit plan cluster.json --init > assumptions.yaml
  preadmit plan cluster.json assumptions.yaml -f app.yaml --within 10m --policy stock,plugin`,
		RunE: flags.run,
	}
	flags.output = addOutputFlag(command)
	flags.sources.addTo(command)
	flags.seeds.addTo(command, 1, 3)
	addManifestsFlag(command, &flags.manifests)
	flags.instances.addTo(command)
	flags.rehearsals.addTo(command)
	flags.failOn.addTo(command, unmodelled)
	f := command.Flags()
	f.StringVar(&flags.survive, "survive", "", "find the size that survives the loss of any one: zone or node")
	completeWith(command, "survive", "zone", "node")
	f.DurationVar(&flags.within, "within", 0, "how long the rollout may take (default: no limit)")
	f.StringSliceVar(&flags.policies, "policy", []string{"plugin"}, "any of stock, plugin and gate")
	f.StringSliceVar(&flags.workloads, "workload", nil, "workloads to find room for (default: the three largest of the manifests, or else of the sources)")
	f.BoolVar(&flags.autoscale, "autoscale", false, "simulate an autoscaler and its boot time, instead of assuming that extra nodes are ready")
	f.BoolVar(&flags.init, "init", false, "write the assumptions as a file to edit, and plan nothing")
	completeWith(command, "policy", "stock", "plugin", "gate")
	return command
}

func (f *planFlags) run(command *cobra.Command, sources []string) error {
	seeds, err := f.seeds.list()
	switch {
	case cmp.Or(err, f.failOn.check()) != nil:
		return cmp.Or(err, f.failOn.check())
	case len(sources) == 0 && f.sources.nodes == "" && (len(f.instances.types) == 0 || len(f.manifests) == 0 && !f.init):
		return badUsage("name a SOURCE, or give both -f and --instance-type")
	case !slices.Contains([]plan.Failure{"", plan.AnyZone, plan.AnyNode}, plan.Failure(f.survive)):
		return badUsage("--survive must be zone or node")
	case f.within < 0 || f.within > trace.MaxDuration:
		return badUsage("--within must be between 0s and %v", trace.MaxDuration)
	case len(f.policies) == 0 || slices.Contains(f.policies, string(simulator.Recorded)):
		return badUsage("--policy must be any of stock, plugin and gate")
	}
	f.sources.mayLackNodes = len(f.instances.types) > 0
	t, err := f.sources.load(command, sources)
	if err == nil {
		t, err = f.instances.addPools(command, t)
	}
	if err != nil {
		return err
	}
	if f.init {
		return f.writeAssumptions(command, t)
	}
	changes, err := readChanges(command, f.manifests, t)
	if err != nil {
		return err
	}
	upgrade, lose, err := f.rehearsals.steps(command, t)
	if err != nil {
		return err
	}
	bar := newBar(command, -1, "runs")
	answer, err := plan.Solve(command.Context(), plan.Question{
		Trace:     t,
		Changes:   changes,
		Within:    f.within,
		Policies:  policiesNamed(f.policies),
		Seeds:     seeds,
		Upgrade:   upgrade,
		Lose:      lose,
		Survive:   plan.Failure(f.survive),
		Autoscale: f.autoscale,
		Shapes:    distinct(f.workloads),
		Progress:  func() { _ = bar.Add(1) },
	})
	_ = bar.Finish()
	if err != nil {
		return err
	}
	printNotes(command, answer.Notes)
	if err := printResult(command, *f.output, answer, answer.Text); err != nil {
		return err
	}
	if err := f.failOn.judge(command, nil, answer.Unmodelled); err != nil || answer.Enough() {
		return err
	}
	return errCheckFailed
}

func (f *planFlags) writeAssumptions(command *cobra.Command, t *trace.Trace) error {
	printNotes(command, t.Notes)
	assumptions := plan.Assumptions(t)
	// A trace has its own header and webhooks, and may have only one of each.
	if t.HasHeader() {
		assumptions = &trace.Trace{Pools: assumptions.Pools}
	}
	if *f.output != outputJSON {
		if _, err := io.WriteString(command.OutOrStdout(), assumptionsPreface); err != nil {
			return err
		}
	}
	return writeTrace(command, command.OutOrStdout(), assumptions, *f.output, false)
}
