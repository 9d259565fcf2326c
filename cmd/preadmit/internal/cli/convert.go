package cli

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/preadmit/preadmit/internal/terminal"
	"github.com/preadmit/preadmit/simulator/report"
	"github.com/preadmit/preadmit/simulator/source/scrub"
	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	// mostForYAML keeps a trace well inside the limit on a YAML file. A longer one is JSON lines.
	mostForYAML = 10000
	// convertMemory has the collector work harder, where it would otherwise let the heap double.
	convertMemory = 400 << 20
)

type convertFlags struct {
	output    *outputFormat
	sources   sourceFlags
	file      string
	anonymize bool
}

func newConvert() *cobra.Command {
	var flags convertFlags
	command := &cobra.Command{
		Use:   "convert SOURCE...",
		Short: "Write a dump, a log or a recording as a trace",
		Long: `Merge the sources into one trace file, to edit, keep or share. Its header lists what
had to be assumed. The output is YAML. With -o json, or if there are more than 10,000
documents, it is JSON lines.

` + sourceHelp,
		Example: `  preadmit convert audit.log.gz cluster.json > rollout.yaml
  preadmit convert workload.sktrace --nodes nodes.json --out trace.yaml
  preadmit convert must-gather/ --anonymize > to-share.yaml`,
		Args: cobra.MinimumNArgs(1),
		RunE: flags.run,
	}
	flags.output = addOutputFlag(command)
	flags.sources.addTo(command)
	command.Flags().StringVar(&flags.file, "out", "", "write to this `file` atomically")
	command.Flags().BoolVar(&flags.anonymize, "anonymize", false, "replace names, labels and images consistently")
	return command
}

func (f *convertFlags) run(command *cobra.Command, sources []string) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(convertMemory)
	}
	if f.file != "-" {
		if err := checkOutputs(append(f.sources.files(), sources...), f.file); err != nil {
			return err
		}
	}
	t, err := f.sources.load(command, sources)
	if err != nil {
		return err
	}
	if f.anonymize && (len(t.Configs)+len(t.Pools)+len(t.KarpenterPools) > 0 || !isScrubbed(t)) {
		return badUsage("--anonymize is for what came from a cluster, and would miss names in manifests, patches, pools and scheduler configurations")
	}
	printNotes(command, t.Notes)
	command.PrintErr(report.Unmodelled(t.Unmodelled))
	return writeFile(command, f.file, func(w io.Writer) error { return writeTrace(command, w, t, *f.output, f.anonymize) })
}

// isScrubbed is true of a trace whose every object went through scrub.Object.
func isScrubbed(t *trace.Trace) bool {
	for object := range t.AllObjects() {
		if meta, _ := trace.PodOf(object); meta != nil && object.GetUID() == "" && meta.Annotations[trace.AnnotationRevision] == "" {
			return false
		}
	}
	return t.RecordedFor > 0
}

func writeTrace(command *cobra.Command, w io.Writer, t *trace.Trace, format outputFormat, anonymize bool) error {
	count := len(t.Objects) + len(t.Steps)
	out := bufio.NewWriter(w)
	bar := newBar(command, int64(count), "writing")
	defer func() { _ = bar.Finish() }()
	var anonymizer scrub.Anonymizer
	separator := ""
	for document, err := range t.Documents() {
		if err == nil && anonymize {
			document, err = anonymizer.JSON(document)
		}
		document = append(terminal.EscapeJSON(document), '\n')
		if err == nil && format != outputJSON && count <= mostForYAML {
			document, err = yaml.JSONToYAML(document)
			document = append([]byte(separator), document...)
			separator = "---\n"
		}
		if err == nil {
			_, err = out.Write(document)
		}
		_ = bar.Add(1)
		if err != nil || command.Context().Err() != nil {
			return cmp.Or(err, command.Context().Err())
		}
	}
	return out.Flush()
}
