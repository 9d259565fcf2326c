package document

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/preadmit/preadmit/internal/strictjson"
)

// Position returns where the document starts.
func (d Document) Position() Position {
	if d.node == nil {
		return Position{d.file, d.line}
	}
	return Position{d.file, max(d.line-1, 0) + d.node.Line}
}

// Child returns the part of the document at a path, whose JSON is known.
func (d Document) Child(path string, data json.RawMessage) Document {
	node, _ := d.find(path)
	return Document{file: d.file, node: node, line: d.line, JSON: data}
}

// At returns the position of a field, or of the nearest one around it.
func (d Document) At(path string) Position {
	_, line := d.find(path)
	return Position{d.file, max(d.line-1, 0) + line}
}

var listIndex = regexp.MustCompile(`^\[(\d{1,9})\]`)

// find follows a path such as spec.containers[0].resources.limits[cpu] as far as it exists.
func (d Document) find(path string) (node *yaml.Node, line int) {
	node = d.node
	if node == nil {
		var root yaml.Node
		if yaml.Unmarshal(d.JSON, &root) != nil {
			return nil, 1
		}
		node = root.Content[0]
	}
	line = node.Line
	for path != "" {
		path = strings.TrimPrefix(path, ".")
		best := ""
		next := 0
		// A list can be long, and each of its items is looked up.
		if index := listIndex.FindStringSubmatch(path); index != nil && node.Kind == yaml.SequenceNode {
			if i, _ := strconv.Atoi(index[1]); i < len(node.Content) {
				path = path[len(index[0]):]
				node = node.Content[i]
				line = node.Line
				continue
			}
		}
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode || i%2 == 1 {
				continue
			}
			for _, s := range []string{child.Value, "[" + child.Value + "]"} {
				// Keys may hold dots, so take the longest that fits.
				if rest, ok := strings.CutPrefix(path, s); ok && len(s) > len(best) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
					best = s
					next = i
				}
			}
		}
		if best == "" {
			break
		}
		path = path[len(best):]
		line = node.Content[next].Line
		node = node.Content[next+1]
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
