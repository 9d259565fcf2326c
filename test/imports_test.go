package test_test

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/preadmit/preadmit/"

func TestImportsRunOneWay(t *testing.T) {
	for packages, forbidden := range map[string][]string{
		// The judge shares no code with what it judges, not even indirectly.
		"simulator/internal/kubelet":   {"pkg/admission", "pkg/ledger", "pkg/podtemplate", "pkg/plugin", "pkg/gate"},
		"internal/cpumanagers":         {"pkg"},
		"simulator/internal/apiserver": {"pkg/admission", "pkg/ledger", "pkg/podtemplate", "pkg/plugin"},

		"pkg/...":       {"simulator", "cmd", "internal/cli", "internal/cpumanagers"},
		"pkg/ledger":    {"pkg/plugin", "pkg/gate", "pkg/internal"},
		"pkg/admission": {"pkg/ledger", "pkg/apis"},
		"simulator/...": {"cmd", "internal/cli"},
	} {
		dependencies, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+packages).Output()
		if err != nil || !strings.Contains(string(dependencies), module) {
			t.Fatalf("listing %s: %v", packages, err)
		}
		for _, prefix := range forbidden {
			if strings.Contains(string(dependencies), module+prefix) {
				t.Errorf("%s depends on %s", packages, prefix)
			}
		}
	}
}
