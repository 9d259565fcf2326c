// Package scenarios holds the built-in traces: one for each cause of rejections,
// and some that test the plugin's bounds. Each states its expected outcome.
package scenarios

import (
	"embed"
	"strings"
)

// Default is what a bare preadmit replay runs.
const Default = "rollout"

//go:embed *.yaml
var files embed.FS

// Names lists the scenarios in alphabetical order.
func Names() []string {
	entries, _ := files.ReadDir(".") // the root always exists
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Get returns a scenario's YAML.
func Get(name string) (yaml string, ok bool) {
	data, err := files.ReadFile(name + ".yaml")
	return string(data), err == nil
}
