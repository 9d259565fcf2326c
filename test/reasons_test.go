package test_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// upstream is what the kubelet's source says of admission.
type upstream struct {
	// constants has each string by package.Name.
	constants map[string]string
	reasons   []string // as package.Name, or as a quoted literal
	handlers  int
}

func (u *upstream) add(pkg string, value ast.Expr) {
	switch v := value.(type) {
	case *ast.BasicLit:
		u.reasons = append(u.reasons, v.Value)
	case *ast.Ident:
		u.reasons = append(u.reasons, pkg+"."+v.Name)
	case *ast.SelectorExpr:
		if x, ok := v.X.(*ast.Ident); ok {
			u.reasons = append(u.reasons, x.Name+"."+v.Sel.Name)
		}
	}
}

func nameOf(expr ast.Expr) string {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		expr = selector.Sel
	}
	if ident, ok := expr.(*ast.Ident); ok {
		return ident.Name
	}
	return ""
}

func (u *upstream) read(pkg string, node ast.Node) {
	switch n := node.(type) {
	case *ast.ValueSpec:
		for i, value := range n.Values {
			switch v := value.(type) {
			case *ast.BasicLit:
				u.constants[pkg+"."+n.Names[i].Name], _ = strconv.Unquote(v.Value) // a number is left empty
			case *ast.SelectorExpr:
				if nameOf(v.X) == "names" { // a scheduler plugin's name
					u.constants[pkg+"."+n.Names[i].Name] = v.Sel.Name
				}
			case *ast.CallExpr:
				for _, arg := range v.Args {
					if n.Names[i].Name == "admissionRejectionReasons" {
						u.add(pkg, arg)
					}
				}
			}
		}
	case *ast.CompositeLit:
		for _, element := range n.Elts {
			field, keyed := element.(*ast.KeyValueExpr)
			if keyed && slices.Contains([]string{"PodAdmitResult.Reason", "AdmissionResult.Name"}, nameOf(n.Type)+"."+nameOf(field.Key)) {
				u.add(pkg, field.Value)
			}
		}
		if nameOf(n.Type) == "PredicateFailureError" && len(n.Elts) > 0 {
			u.add(pkg, n.Elts[0])
		}
	case *ast.FuncDecl:
		// The resource managers' errors give their reason this way.
		if n.Name.Name == "Type" && n.Recv != nil && n.Body != nil && len(n.Body.List) == 1 {
			if result, ok := n.Body.List[0].(*ast.ReturnStmt); ok {
				u.add(pkg, result.Results[0])
			}
		}
	case *ast.CallExpr:
		if nameOf(n.Fun) == "append" && pkg == "kubelet" && nameOf(n.Args[0]) == "handlers" {
			u.handlers++
		}
	}
}

func readUpstream(t *testing.T) *upstream {
	t.Helper()
	root, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}/..", "k8s.io/kubernetes/pkg/kubelet").Output()
	if err != nil {
		t.Fatal(err)
	}
	u := &upstream{constants: map[string]string{}}
	for _, folder := range []string{"kubelet", "scheduler"} {
		err := filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			for node := range ast.Preorder(file) {
				u.read(file.Name.Name, node)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return u
}

func TestTheDocsCoverEveryReasonInUpstreamsChain(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/reasons.md")
	if err != nil {
		t.Fatal(err)
	}
	u, found := readUpstream(t), map[string]bool{}
	for _, name := range u.reasons {
		reason, err := strconv.Unquote(name)
		if err != nil {
			reason = u.constants[name] // empty for a variable
		}
		// The kubelet's metric lists a taint's message in place of its reason.
		if reason != "" && !strings.Contains(reason, " ") {
			found[reason] = true
		}
	}
	for reason := range found {
		if !strings.Contains(string(page), "`"+reason+"`") {
			t.Errorf("upstream has the reason %s, which the page lacks", reason)
		}
	}
	for _, reason := range []string{"OutOfcpu", "SMTAlignmentError", "NodePorts", "TaintToleration", "NodeShutdown", "AppArmor"} {
		if !found[reason] {
			t.Errorf("%s was not found, so upstream has changed how it gives reasons", reason)
		}
	}
	if u.handlers != 8 {
		t.Errorf("upstream's chain has %d handlers; see what the new ones reject", u.handlers)
	}
}
