// This program checks that the promised Go names of one checkout still mean the same in another.
//
//	api PROMISED-FILE RELEASED-CHECKOUT CURRENT-CHECKOUT
//
// It writes down what a caller may rely on for each name, and fails if the
// current checkout lacks one of the released one's lines. It sees through
// aliases, so a type may move to another package, which apidiff does not allow.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const module = "github.com/preadmit/preadmit/"

// promise is an exported name of a package, or with no name all of them.
type promise struct{ pkg, name string }

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("want a file of promised names, the released checkout and the current one")
	}
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	promises := parse(string(text))
	released, err := describeCheckout(os.Args[2], promises)
	if err != nil {
		log.Fatal(err)
	}
	current, err := describeCheckout(os.Args[3], promises)
	if err != nil {
		log.Fatal(err)
	}
	if lost := missingFrom(current, released); len(lost) > 0 {
		log.Fatalf("these were released, and are no longer true:\n%s", strings.Join(lost, "\n"))
	}
	fmt.Printf("all %d released declarations are kept\n", len(released))
}

// parse reads lines such as ./pkg/plugin.Name, and skips all others.
func parse(text string) []promise {
	var promises []promise
	for line := range strings.Lines(text) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "./"); ok {
			pkg, name, _ := strings.Cut(path, ".")
			promises = append(promises, promise{pkg: module + pkg, name: name})
		}
	}
	return promises
}

func missingFrom(current, released []string) []string {
	return slices.DeleteFunc(slices.Clone(released), func(line string) bool { return slices.Contains(current, line) })
}

func describeCheckout(dir string, promises []promise) ([]string, error) {
	packages, err := compile(dir, promises)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	var lines []string
	for _, p := range promises {
		pkg, err := packages.Import(p.pkg)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		names := []string{p.name}
		if p.name == "" {
			names = pkg.Scope().Names()
		}
		for _, name := range names {
			object := pkg.Scope().Lookup(name)
			if object == nil {
				return nil, fmt.Errorf("%s has no %s.%s", dir, p.pkg, name)
			}
			lines = append(lines, describe(object)...)
		}
	}
	return lines, nil
}

// compile builds the promised packages, and returns a reader of their types.
func compile(dir string, promises []promise) (types.Importer, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, p := range promises {
		list.Args = append(list.Args, p.pkg)
	}
	list.Dir = dir
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
	return importer.ForCompiler(token.NewFileSet(), "gc", open), nil
}
