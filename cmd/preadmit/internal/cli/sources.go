package cli

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/source"
	"github.com/preadmit/preadmit/simulator/source/files"
	"github.com/preadmit/preadmit/simulator/trace"
)

const sourceHelp = `A SOURCE is a file, a folder, - for standard input, or a built-in scenario.
Several sources are merged. A file is a trace, the output of kubectl get -o yaml or
-o json, a recording, an audit log (also as GKE, EKS and AKS export it), or a
SimKube trace.`

// sourceFlags are those of every command that reads a trace.
type sourceFlags struct {
	nodes, logCluster        string
	schedulerConfigs         []string
	asItStands, mayLackNodes bool
	// catalog has the instance types with which loadWithChanges expands Karpenter NodePools.
	catalog catalogFlags
}

func (f *sourceFlags) addTo(command *cobra.Command) {
	command.ValidArgsFunction = cobra.FixedCompletions(scenarios.Names(), cobra.ShellCompDirectiveDefault)
	command.Flags().StringVar(&f.nodes, "nodes", "", "nodes for a source that has none: a file of them, a count, or a count and a size such as 20x16cpu,64Gi")
	addLogClusterFlag(command, &f.logCluster)
	command.Flags().StringArrayVar(&f.schedulerConfigs, "scheduler-config", nil, "a KubeSchedulerConfiguration `file`; repeat it for each scheduler process")
}

func addLogClusterFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "log-cluster", "", "the cluster to read, where a cloud's export of audit logs holds several")
}

// files returns the names of the input files that the flags give.
func (f *sourceFlags) files() []string {
	return append([]string{f.nodes, f.catalog.prices, f.catalog.file}, f.schedulerConfigs...)
}

var nodeCount = regexp.MustCompile(`^(\d{1,9})(?:x([\d.]+m?)cpu,(\d+[A-Za-z]{0,2}))?$`)

func (f *sourceFlags) load(command *cobra.Command, sources []string) (*trace.Trace, error) {
	loader := source.Loader{Walker: walkerFor(command), AsItStands: f.asItStands, MayLackNodes: f.mayLackNodes, LogCluster: f.logCluster}
	match := nodeCount.FindStringSubmatch(f.nodes)
	switch {
	case match != nil:
		if count, _ := strconv.Atoi(match[1]); count < 1 || count > trace.MaxCopies {
			return nil, badUsage("--nodes must be between 1 and %d", trace.MaxCopies)
		}
		if match[2] == "" {
			match[2] = "8"
			match[3] = "32Gi"
			loader.Notes = append(loader.Notes, "--nodes: assumed 8 CPUs and 32Gi for each")
		}
		if _, err := strconv.Atoi(match[3]); err == nil {
			return nil, badUsage("--nodes: the memory needs a unit, as in %sGi", match[3])
		}
		nodes := fmt.Sprintf(`{kind: Node, apiVersion: v1, metadata: {name: node, annotations: {%s: "%s"}}, status: {allocatable: {cpu: %q, memory: %q}}}`, trace.AnnotationCopies, match[1], match[2], match[3])
		if err := loader.Add(files.FromText("--nodes", nodes)); err != nil {
			return nil, err
		}
	case f.nodes != "":
		sources = append(sources, f.nodes)
	}
	return loader.Load(sources, f.schedulerConfigs)
}

func readAll(f files.File) (string, error) {
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(f, trace.MaxFileSize+1)); err != nil {
		return "", trace.Position{File: f.Name}.Errorf("%w", err)
	}
	if text.Len() > trace.MaxFileSize {
		return "", trace.Position{File: f.Name}.Errorf("larger than the limit of %d MiB for text", trace.MaxFileSize>>20)
	}
	return text.String(), nil
}
