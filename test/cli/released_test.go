// Package cli_test checks what the built programs say of themselves against the release and the docs.
package cli_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// help is what one command prints for --help.
type help struct{ command, text string }

// helpOf runs the built programs, and each subcommand of preadmit.
func helpOf(t *testing.T, checkout string) (all []help) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs make build")
	}
	run := func(command string, flags ...string) string {
		words := append(strings.Fields(command), flags...)
		program := exec.CommandContext(t.Context(), filepath.Join(checkout, "bin", words[0]), words[1:]...)
		program.Env = []string{"HOME=~"}
		output, err := program.Output()
		if err != nil {
			t.Fatalf("%s: %v; run make build", command, err)
		}
		return string(output)
	}
	var visit func(command string)
	visit = func(command string) {
		text := run(command, "--help")
		all = append(all, help{command, text})
		_, listed, _ := strings.Cut(text, "Available Commands:\n")
		listed, _, _ = strings.Cut(listed, "\n\n")
		for line := range strings.Lines(listed) {
			if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
				visit(command + " " + name)
			}
		}
	}
	for _, program := range []string{"preadmit", "preadmit-gate", "preadmit-scheduler"} {
		visit(program)
	}
	return all
}

// namesIn lists every flag of the programs, and every JSON key with the type that has it.
func namesIn(t *testing.T, checkout string) (names []string) {
	t.Helper()
	flag := regexp.MustCompile(`(?m)^ {2,6}(-\w, )?--[\w-]+`)
	for _, h := range helpOf(t, checkout) {
		for _, name := range flag.FindAllString(h.text, -1) {
			names = append(names, "flag "+h.command+" "+strings.TrimSpace(name))
		}
	}
	for _, folder := range []string{"cmd", "internal", "pkg", "simulator"} {
		err := filepath.WalkDir(filepath.Join(checkout, folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.TypeSpec); ok {
					names = append(names, keysOf(spec)...)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func keysOf(spec *ast.TypeSpec) (names []string) {
	for node := range ast.Preorder(spec) {
		if field, ok := node.(*ast.Field); ok && field.Tag != nil {
			tag, _ := strconv.Unquote(field.Tag.Value) // the parser has checked it
			if key, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ","); key != "" && key != "-" {
				names = append(names, "json "+spec.Name.Name+" "+key)
			}
		}
	}
	return names
}

// The list only grows. The real-cluster tests look for its metrics in what the programs serve.
func TestEveryReleasedFlagAndJSONKeyIsStillThere(t *testing.T) {
	released, err := os.ReadFile("testdata/released.txt")
	if err != nil {
		t.Fatal(err)
	}
	names := namesIn(t, "../..")
	for name := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !strings.HasPrefix(name, "metric ") && !slices.Contains(names, name) {
			t.Errorf("the released %s is gone", name)
		}
	}
}
