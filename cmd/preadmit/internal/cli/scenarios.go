package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/trace"
)

type scenarioInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Trace       string `json:"trace"`
}

func newScenarios() *cobra.Command {
	command := &cobra.Command{
		Use:   "scenarios [NAME]",
		Short: "List the built-in scenarios, or print one to start your own from",
		Example: `  preadmit scenarios
  preadmit scenarios overhead > mine.yaml`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: scenarios.Names(),
	}
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		names := args
		if len(args) == 0 {
			names = scenarios.Names()
		}
		infos, err := describeScenarios(names)
		if err != nil {
			return err
		}
		if *output == outputJSON {
			return json.NewEncoder(command.OutOrStdout()).Encode(struct {
				Scenarios []scenarioInfo `json:"scenarios"`
			}{infos})
		}
		text := infos[0].Trace
		if len(args) == 0 {
			text = listScenarios(infos)
		}
		_, err = io.WriteString(command.OutOrStdout(), text)
		return err
	}
	return command
}

func describeScenarios(names []string) ([]scenarioInfo, error) {
	var infos []scenarioInfo
	for _, name := range names {
		yaml, ok := scenarios.Get(name)
		if !ok {
			return nil, badUsage("no scenario is called %q; choose from %s", name, strings.Join(scenarios.Names(), ", "))
		}
		var t trace.Trace
		if err := t.Read(name, strings.NewReader(yaml)); err != nil {
			return nil, err
		}
		infos = append(infos, scenarioInfo{name, strings.TrimSpace(t.Description), yaml})
	}
	return infos, nil
}

func listScenarios(infos []scenarioInfo) string {
	var list strings.Builder
	for _, info := range infos {
		fmt.Fprintf(&list, "%s\n    %s\n", info.Name, strings.ReplaceAll(info.Description, "\n", "\n    "))
	}
	return list.String()
}
