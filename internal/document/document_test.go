package document_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/preadmit/preadmit/internal/document"
)

func collect(text string) (docs []document.Document, err error) {
	err = document.Each("f", strings.NewReader(text), func(doc document.Document) error {
		docs = append(docs, doc)
		return nil
	})
	return docs, err
}

func TestEveryShapeOfFileGivesTheSameDocuments(t *testing.T) {
	for _, text := range []string{
		"kind: A\n---\nkind: B\n",
		"# a comment\r\n---\r\nkind: A\r\n---\r\n---\r\nkind: B",
		`{"kind":"A"}` + "\n" + `{"kind":"B"}`,
		`[{"kind":"A"},{"kind":"B"}]`,
		`{"kind":"List","items":[{"kind":"A"},{"kind":"B"}]}`,
	} {
		docs, err := collect(text)
		if err != nil || len(docs) != 2 || string(docs[0].JSON) != `{"kind":"A"}` || string(docs[1].JSON) != `{"kind":"B"}` {
			t.Errorf("%q gives %d documents and %v", text, len(docs), err)
		}
	}
}

func TestAFaultIsPlacedOnItsLine(t *testing.T) {
	for _, text := range []string{"kind: A\n---\nspec:\n  replicas: x\n", "{\"kind\": \"A\"}\n{\n\"spec\": {\n\"replicas\": \"x\"}}"} {
		docs, err := collect(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := docs[1].Locate(field.Required(field.NewPath("spec", "replicas"), "")); !strings.HasPrefix(err.Error(), "f:4: ") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"kind: [A\n":          "f:",
		`{"kind": "A", "x": `: "f:",
		"x: " + strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested deeper",
	} {
		if _, err := collect(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v", text, err)
		}
	}
}
