package cli

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/curves"
	"github.com/preadmit/preadmit/simulator/openb"
	"github.com/preadmit/preadmit/simulator/placement"
)

const benchExample = `  preadmit bench openb --nodes openb_node_list_gpu_node.csv --pods openb_pod_list_default.csv
  preadmit bench openb --nodes nodes.csv --pods pods.csv --placement best-fit,fgd --seeds 10 --plot curves.svg`

type openbFlags struct {
	output                     *outputFormat
	nodes, pods, plot, podsCSV string
	placements                 []string
	seeds                      seedFlags
}

func newBench() *cobra.Command {
	command := &cobra.Command{
		Use:     "bench",
		Short:   "Compare placements on a public trace",
		Example: benchExample,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return badUsage("name a benchmark: preadmit bench openb") },
	}
	command.AddCommand(newOpenB())
	return command
}

func newOpenB() *cobra.Command {
	var flags openbFlags
	command := &cobra.Command{
		Use:   "openb --nodes FILE --pods FILE",
		Short: "GPU allocation on Alibaba's openb trace",
		Long: `Place the pods of openb's pod CSV one by one, until they ask for 130% of the GPUs, and
report how much is allocated. The lists are in alibaba/clusterdata, under
cluster-trace-gpu-v2023/csv. The method is that of Weng et al., "Beware of
Fragmentation", USENIX ATC '23, whose seeds are 42 to 51.`,
		Example: benchExample,
		Args:    cobra.NoArgs,
		RunE:    flags.run,
	}
	flags.output = addOutputFlag(command, outputCSV)
	flags.seeds.addTo(command, openb.FirstSeed, 1)
	f := command.Flags()
	f.StringVar(&flags.nodes, "nodes", "", "the node list, a CSV `file`")
	f.StringVar(&flags.pods, "pods", "", "the pod list, a CSV `file`")
	f.StringSliceVar(&flags.placements, "placement", []string{"random", "dot-product", "gpu-clustering", "gpu-packing", "best-fit", "fgd"}, "any of "+strings.Join(placementNames(), ", "))
	f.StringVar(&flags.plot, "plot", "", "plot allocation against cumulative GPU demand in this .svg, .png or .pdf `file`")
	f.StringVar(&flags.podsCSV, "pods-csv", "", "write where each pod went, for each placement and seed, to this `file`")
	completeWith(command, "placement", placementNames()...)
	return command
}

func placementNames() []string { return slices.Sorted(maps.Keys(placement.Registry())) }

func (f *openbFlags) run(command *cobra.Command, _ []string) error {
	seeds, err := f.seeds.list()
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(f.plot), "."))
	switch {
	case err != nil:
		return err
	case f.nodes == "" || f.pods == "" || len(f.placements) == 0:
		return badUsage("give --nodes, --pods and at least one --placement")
	case f.plot != "" && !slices.Contains([]string{"svg", "png", "pdf"}, format):
		return badUsage("--plot must end in .svg, .png or .pdf")
	}
	if err := checkOutputs([]string{f.nodes, f.pods}, f.plot, f.podsCSV); err != nil {
		return err
	}
	t, err := openb.Load(f.nodes, f.pods, command.InOrStdin())
	if err != nil {
		return err
	}
	placements := distinct(f.placements)
	bar := newBar(command, int64(len(placements)*len(seeds)), "runs")
	comparison, err := openb.Compare(command.Context(), t, openb.Options{
		Placements: placements, Seeds: seeds, KeepPods: f.podsCSV != "", Progress: func() { _ = bar.Add(1) },
	})
	if err != nil {
		return err
	}
	printNotes(command, comparison.Notes)
	if err := writeIfNamed(command, f.plot, func(w io.Writer) error { return curves.Write(w, comparison, format) }); err != nil {
		return err
	}
	if err := writeIfNamed(command, f.podsCSV, comparison.WritePods); err != nil {
		return err
	}
	if *f.output == outputCSV {
		return comparison.WriteSeeds(command.OutOrStdout())
	}
	return printResult(command, *f.output, comparison, comparison.String)
}
