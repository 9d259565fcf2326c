package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"
)

// describeX describes the name X in some declarations.
func describeX(t *testing.T, declarations string) []string {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "p.go", "package p; "+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check(module+"p", positions, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return describe(pkg.Scope().Lookup("X"))
}

func TestOnlyAChangeThatBreaksACallerIsReported(t *testing.T) {
	for _, test := range []struct {
		released, current string
		breaks            bool
	}{
		{released: "type X struct{ A int }", current: "type X struct{ A, B int }"},
		{released: "type X struct{ A int }", current: "type X = Y; type Y struct{ A int }"},
		{released: "func X(a int) {}", current: "func X(b int) {}"},
		{released: "type X struct{ A int }", current: "type X = Y; type Y struct{ B int }", breaks: true},
		{released: "type X struct{ A int }", current: "type X struct{ A int; b []int }", breaks: true},
		{released: "type X int; func (X) M() {}", current: "type X int; func (*X) M() {}", breaks: true},
		{released: "type X interface{ M() }", current: "type X interface{ M(); N() }", breaks: true},
		{released: "func X(...int) {}", current: "func X([]int) {}", breaks: true},
		{released: `const X = "a"`, current: `const X = "b"`, breaks: true},
	} {
		lost := missingFrom(describeX(t, test.current), describeX(t, test.released))
		if breaks := len(lost) > 0; breaks != test.breaks {
			t.Errorf("from %s to %s, lost %q", test.released, test.current, lost)
		}
	}
}
