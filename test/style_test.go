package test_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hiddenWrites returns the position of each if or switch header that does more than
// declare variables or set err. A reader takes a header for a question, and misses a write there.
func hiddenWrites(file *ast.File) []token.Pos {
	var found []token.Pos
	ast.Inspect(file, func(node ast.Node) bool {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		case *ast.TypeSwitchStmt:
			header = statement.Init
		}
		if header != nil && !onlyDeclaresOrSetsErr(header) {
			found = append(found, header.Pos())
		}
		return true
	})
	return found
}

func onlyDeclaresOrSetsErr(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assignment.Tok == token.DEFINE {
		return true
	}
	setsErr := false
	for _, target := range assignment.Lhs {
		name, ok := target.(*ast.Ident)
		if !ok || (name.Name != "err" && name.Name != "_") {
			return false
		}
		setsErr = setsErr || name.Name == "err"
	}
	return setsErr
}

func TestHiddenWritesAreRecognised(t *testing.T) {
	isHidden := map[string]bool{
		"if x > 0 {}":                           false,
		"if err := f(); err != nil {}":          false,
		"if err = f(); err != nil {}":           false,
		"if _, err = f(); err != nil {}":        false,
		"if v, ok := m[k]; ok {}":               false,
		"switch v := x.(type) {}":               false,
		"if x = f(); x > 0 {}":                  true,
		"if x, err = f(); err != nil {}":        true,
		"if s.err = f(); s.err != nil {}":       true,
		"if _ = f(); x > 0 {}":                  true,
		"if x++; x > 0 {}":                      true,
		"if f(); x > 0 {}":                      true,
		"if x > 0 {} else if x += 2; x == 0 {}": true,
		"switch x = f(); {}":                    true,
		"switch f(); v := x.(type) {}":          true,
	}
	for code, want := range isHidden {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+code+"}", parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenWrites(file)) > 0; got != want {
			t.Errorf("%s: found a hidden write: %t, want %t", code, got, want)
		}
	}
}

func TestNoHeaderHidesAWrite(t *testing.T) {
	const root = ".."
	positions := token.NewFileSet()
	checked := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// make unpacks other people's code, and our last release, under bin.
		isHiddenFolder := path != root && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHiddenFolder || path == filepath.Join(root, "bin")) {
			return filepath.SkipDir
		}
		if entry.IsDir() || filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for _, at := range hiddenWrites(file) {
			t.Errorf("%s:%d: give the write in this header a statement of its own", strings.TrimPrefix(filepath.ToSlash(path), root+"/"), positions.Position(at).Line)
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}
