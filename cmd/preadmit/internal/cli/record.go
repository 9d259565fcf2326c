package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/internal/terminal"
	"github.com/preadmit/preadmit/simulator/source/recording"
	"github.com/preadmit/preadmit/simulator/trace"
)

type recordFlags struct {
	output    *outputFormat
	cluster   clusterFlags
	duration  time.Duration
	anonymize bool
}

func newRecord() *cobra.Command {
	var flags recordFlags
	command := &cobra.Command{
		Use:   "record [FILE]",
		Short: "Record a live cluster and its changes, to replay later",
		Long: `Write a snapshot of the cluster of your kubeconfig, and then its changes, until
Ctrl-C. It needs only the rights to list and watch. It keeps no Secrets,
environment values, commands or arguments, and only the annotations that it needs.

FILE must not exist yet. Without one it writes to standard output.`,
		Example: `  preadmit record rollout.jsonl
  preadmit record --anonymize --duration 10m > to-share.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: flags.run,
	}
	flags.output = addOutputFlag(command)
	flags.cluster.addTo(command, "")
	command.Flags().DurationVar(&flags.duration, "duration", 0, "stop after this long")
	command.Flags().BoolVar(&flags.anonymize, "anonymize", false, "replace names, labels and images consistently")
	return command
}

func (f *recordFlags) run(command *cobra.Command, files []string) error {
	if f.duration < 0 {
		return badUsage("--duration must not be negative")
	}
	client, err := f.cluster.connect()
	if err != nil {
		return err
	}
	recorder := &recording.Recorder{
		Client:    client,
		Anonymize: f.anonymize,
		Say:       func(text string) { command.PrintErrln(terminal.Escape(text)) },
	}
	if err := recorder.Check(command.Context()); err != nil {
		return badUsage("%w", err)
	}
	if len(files) == 0 || files[0] == "-" {
		_, err = f.record(command.Context(), recorder, command.OutOrStdout())
		return err
	}
	file, err := os.OpenFile(files[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return trace.Position{File: files[0]}.Errorf("%w", errors.Unwrap(err))
	}
	entries, err := f.record(command.Context(), recorder, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%w; %s replays up to its last whole event", err, files[0])
	}
	summary := struct {
		File    string `json:"file"`
		Entries int    `json:"entries"`
	}{files[0], entries}
	return printResult(command, *f.output, summary, func() string { return fmt.Sprintf("Wrote %d entries to %s.\n", entries, terminal.Escape(files[0])) })
}

func (f *recordFlags) record(ctx context.Context, recorder *recording.Recorder, out io.Writer) (int, error) {
	if f.duration > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, f.duration)
		defer stop()
	}
	return recorder.Record(ctx, out)
}
