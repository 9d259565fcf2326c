// Package main_test runs the preadmit command as a user would.
package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/cli"
)

func TestMain(m *testing.M) {
	run := func() { os.Exit(cli.Main()) }
	testscript.Main(m, map[string]func(){"preadmit": run, "kubectl-preadmit": run})
}

func TestScripts(t *testing.T) {
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("CHECKOUT", root)
			env.Setenv("DUMP", filepath.Join(root, "cmd/preadmit/testdata/dump.yaml"))
			env.Setenv("DATA", os.Getenv("PREADMIT_DATA"))
			return nil
		},
		Condition: func(name string) (bool, error) { return name == "data" && os.Getenv("PREADMIT_DATA") != "", nil },
	})
}

// exits STATUS COMMAND... is exec for a command that must fail with that status.
func exits(script *testscript.TestScript, _ bool, args []string) {
	err := script.Exec(args[1], args[2:]...)
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		script.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "preadmit", "__complete", "").Output()
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^(\w+)\t`).FindAllStringSubmatch(string(listed), -1)
	for _, command := range commands {
		help, err := exec.CommandContext(t.Context(), "preadmit", command[1], "--help").Output()
		if own := command[1] != "help" && command[1] != "completion"; err != nil || own && !strings.Contains(string(help), "Examples:") {
			t.Errorf("%s: %v\n%s", command[1], err, help)
		}
	}
	if len(commands) < 8 {
		t.Errorf("completion lists only %s", listed)
	}
}
