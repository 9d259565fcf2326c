package trace

import (
	"encoding/json"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/schedulerconfig"
	pluginconfig "github.com/preadmit/preadmit/pkg/apis/config"
)

// SchedulerConfig is the KubeSchedulerConfiguration of one scheduler process,
// defaulted and validated.
type SchedulerConfig struct {
	*schedconfig.KubeSchedulerConfiguration
	Origin Position
	// given is the document as it was read.
	given json.RawMessage
}

// ReadConfig adds a file that must hold a KubeSchedulerConfiguration. It takes
// the place of any that the trace has for the same scheduler names.
func (t *Trace) ReadConfig(name string, r io.Reader) error {
	var read Trace
	if err := document.Each(name, r, read.addConfig); err != nil {
		return err
	}
	if len(read.Configs) == 0 {
		return Position{File: name}.Errorf("holds no KubeSchedulerConfiguration")
	}
	t.Configs = slices.DeleteFunc(t.Configs, func(old SchedulerConfig) bool {
		return slices.ContainsFunc(read.Configs, old.overlaps)
	})
	t.Configs = append(t.Configs, read.Configs...)
	return nil
}

// Serves reports whether the configuration has a profile of this name.
func (c SchedulerConfig) Serves(schedulerName string) bool {
	return slices.ContainsFunc(c.Profiles, func(p schedconfig.KubeSchedulerProfile) bool { return p.SchedulerName == schedulerName })
}

func (c SchedulerConfig) overlaps(other SchedulerConfig) bool {
	return slices.ContainsFunc(c.Profiles, func(p schedconfig.KubeSchedulerProfile) bool { return other.Serves(p.SchedulerName) })
}

func (t *Trace) addConfig(doc document.Document) error {
	file, err := schedulerconfig.Parse(doc)
	if err != nil {
		return err
	}
	if len(file.Extenders) > 0 {
		return doc.Locate(field.Forbidden(field.NewPath("extenders"), "a replay calls no server"))
	}
	complete, err := schedulerconfig.Complete(file, pluginconfig.PluginName, pluginconfig.Decode)
	if err != nil {
		return err
	}
	config := SchedulerConfig{complete, doc.Position(), doc.JSON}
	if i := slices.IndexFunc(t.Configs, config.overlaps); i >= 0 {
		return config.Origin.Errorf("the configuration at %s serves one of these scheduler names already", t.Configs[i].Origin)
	}
	t.Configs = append(t.Configs, config)
	return nil
}
