// Package document reads YAML or JSON files, and gives each fault its line.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kyaml "sigs.k8s.io/yaml"

	"github.com/preadmit/preadmit/internal/strictjson"
)

// Limits on one YAML or JSON file.
const (
	MaxFileSize = 64 << 20
	MaxNesting  = 100
)

// Document is a YAML value as JSON, which Kubernetes' types decode, together
// with its parse tree, which knows the lines.
type Document struct {
	file string
	node *yaml.Node
	JSON json.RawMessage
}

// Each calls visit for every document that is not empty.
func Each(file string, r io.Reader, visit func(Document) error) error {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return Position{File: file}.Errorf("%w", err)
	}
	if len(data) > MaxFileSize {
		return Position{File: file}.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(file, err)
		}
		if len(root.Content) == 0 || root.Content[0].Tag == "!!null" {
			continue
		}
		doc, err := newDocument(file, root.Content[0])
		if err == nil {
			err = visit(doc)
		}
		if err != nil {
			return err
		}
	}
}

func newDocument(file string, node *yaml.Node) (Document, error) {
	doc := Document{file: file, node: node}
	if node.Kind != yaml.MappingNode {
		return doc, doc.Position().Errorf("want a Kubernetes object or a timeline step, as YAML or JSON, or an audit log")
	}
	if err := checkTree(file, node, 1); err != nil {
		return doc, err
	}
	// Converting as kubectl does gives scalars such as "yes" the same meaning.
	text, err := yaml.Marshal(node)
	if err == nil {
		doc.JSON, err = kyaml.YAMLToJSON(text)
	}
	if err != nil {
		return doc, doc.Position().Errorf("%w", err)
	}
	return doc, nil
}

// checkTree refuses deep nesting, and repeated keys, which most often mean a
// missing --- and would otherwise drop an object in silence.
func checkTree(file string, node *yaml.Node, depth int) error {
	if depth > MaxNesting {
		return Position{file, node.Line}.Errorf("nested deeper than the limit of %d", MaxNesting)
	}
	// Comments only get in the way of encoding the tree again.
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	keys := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if first, repeated := keys[child.Value]; repeated {
				return Position{file, child.Line}.Errorf("%q is already given on line %d; is a --- missing?", child.Value, first)
			}
			keys[child.Value] = child.Line
		}
		if err := checkTree(file, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func syntaxError(file string, err error) error {
	at, message := Position{File: file, Line: 1}, err.Error()
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		if line, err := strconv.Atoi(match[1]); err == nil {
			at.Line = line
		}
		message = message[len(match[0]):]
	}
	return at.Errorf("not valid YAML: %s", message)
}

// Position returns where the document starts.
func (d Document) Position() Position { return Position{d.file, d.node.Line} }

// Child returns the part of the document at a path, whose JSON is known.
func (d Document) Child(path string, data json.RawMessage) Document {
	node, _ := d.find(path)
	return Document{file: d.file, node: node, JSON: data}
}

// At returns the position of a field, or of the nearest one around it.
func (d Document) At(path string) Position {
	_, line := d.find(path)
	return Position{d.file, line}
}

// find follows a path such as spec.containers[0].resources.limits[cpu] as far as it exists.
func (d Document) find(path string) (node *yaml.Node, line int) {
	node, line = d.node, d.node.Line
	for path != "" {
		path = strings.TrimPrefix(path, ".")
		best, next := "", 0
		for i, child := range node.Content {
			var spellings []string
			switch {
			case node.Kind == yaml.SequenceNode:
				spellings = []string{fmt.Sprintf("[%d]", i)}
			case i%2 == 0:
				spellings = []string{child.Value, "[" + child.Value + "]"}
			}
			for _, s := range spellings {
				// Keys may hold dots, so take the longest that fits.
				if rest, ok := strings.CutPrefix(path, s); ok && len(s) > len(best) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
					best, next = s, i
				}
			}
		}
		if best == "" {
			break
		}
		path, line = path[len(best):], node.Content[next].Line
		if node.Kind == yaml.MappingNode {
			next++
		}
		node = node.Content[next]
	}
	return node, line
}

// Locate gives an error the position of the field that it names.
func (d Document) Locate(err error) error {
	if err == nil {
		return nil
	}
	if list := utilerrors.Aggregate(nil); errors.As(err, &list) {
		err = utilerrors.Flatten(list).Errors()[0]
	}
	path := ""
	if invalid := (*field.Error)(nil); errors.As(err, &invalid) {
		path = invalid.Field
	} else if unreadable := (*strictjson.FieldError)(nil); errors.As(err, &unreadable) {
		path = unreadable.Field
	}
	return &Error{Position: d.At(path), Cause: err}
}
