//go:build linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// InCheckout returns the path of a file in the repository.
func InCheckout(path string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(here, "../../../..", path)
}

// Read returns a file of the repository.
func Read(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(InCheckout(path))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

var build = sync.OnceValue(func() error {
	if output, err := exec.Command("make", "-C", InCheckout("."), "test-programs").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// BuildPrograms brings bin/ up to date, or skips the test under -short.
func BuildPrograms(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs the real programs")
	}
	if err := build(); err != nil {
		tb.Fatal(err)
	}
}

// Helm runs helm, away from the user's own settings and cluster.
func Helm(tb testing.TB, args ...string) (string, error) {
	tb.Helper()
	BuildPrograms(tb)
	command := exec.CommandContext(tb.Context(), InCheckout("bin/tools/helm"), args...)
	command.Dir, command.Env = InCheckout("."), []string{"HOME=" + tb.TempDir()}
	output, err := command.CombinedOutput()
	return string(output), err
}

// Render returns the chart as make manifests renders it, but for further arguments.
func Render(tb testing.TB, args ...string) string {
	tb.Helper()
	yaml, err := Helm(tb, append([]string{"template", "preadmit", "manifests/chart", "--namespace", Namespace, "--set", "createNamespace=true", "--no-hooks"}, args...)...)
	if err != nil {
		tb.Fatal(err, yaml)
	}
	return yaml
}

// Example is a block of YAML in the docs.
type Example struct{ Place, YAML string }

// DocExamples returns every one.
func DocExamples(tb testing.TB) (examples []Example) {
	tb.Helper()
	pages, _ := filepath.Glob(InCheckout("docs/*/*.md")) // the pattern is well formed
	for _, page := range append(pages, InCheckout("README.md")) {
		page, _ = filepath.Rel(InCheckout("."), page)
		text := Read(tb, page)
		for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatchIndex(text, -1) {
			examples = append(examples, Example{fmt.Sprintf("%s:%d", page, 1+strings.Count(text[:match[0]], "\n")), text[match[2]:match[3]]})
		}
	}
	return examples
}
