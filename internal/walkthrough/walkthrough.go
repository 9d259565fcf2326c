// Package walkthrough runs the commands that a page of the docs tells its reader to type.
package walkthrough

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var block = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")

// Run runs each sh block under the page's heading Walk-through, in a folder that
// it gives the checkout's examples and manifests. A text block is the output of
// the commands before it. It returns all their output. PAGE#Heading names another heading.
func Run(t *testing.T, checkout, page, folder string, env ...string) string {
	t.Helper()
	page, heading, _ := strings.Cut(page, "#")
	text, err := os.ReadFile(filepath.Join(checkout, page))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"examples", "manifests"} {
		if err := os.CopyFS(filepath.Join(folder, name), os.DirFS(filepath.Join(checkout, name))); err != nil {
			t.Fatal(err)
		}
	}
	_, section, _ := strings.Cut(string(text), "## "+cmp.Or(heading, "Walk-through")+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var outputs []string
	for _, match := range block.FindAllStringSubmatch(section, -1) {
		if match[1] == "text" {
			if last := outputs[len(outputs)-1]; match[2] != last {
				t.Errorf("%s should show:\n%s", page, last)
			}
			continue
		}
		var stderr strings.Builder
		command := exec.CommandContext(t.Context(), "sh", "-ec", match[2])
		command.Dir = folder
		command.Stderr = &stderr
		command.Env = append([]string{"HOME=" + folder, "PATH=" + os.Getenv("PATH")}, env...)
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %s%v\n%s%s", page, match[2], err, output, &stderr)
		}
		outputs = append(outputs, string(output))
	}
	if len(outputs) == 0 {
		t.Fatalf("%s has no walk-through", page)
	}
	return strings.Join(outputs, "")
}
