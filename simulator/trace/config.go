package trace

import (
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"github.com/preadmit/preadmit/internal/strictjson"
	pluginconfig "github.com/preadmit/preadmit/pkg/apis/config"
)

// SchedulerConfig is the KubeSchedulerConfiguration of one scheduler process,
// defaulted and validated.
type SchedulerConfig struct {
	*schedconfig.KubeSchedulerConfiguration
	Origin Position
}

// ReadConfig adds a file that must hold a KubeSchedulerConfiguration. It takes
// the place of any that the trace has for the same scheduler names.
func (t *Trace) ReadConfig(name string, r io.Reader) error {
	var read Trace
	if err := eachDocument(name, r, read.addConfig); err != nil {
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

func (t *Trace) addConfig(doc document) error {
	// The scheme's decoder has the last word, but its errors name no field.
	var versioned configv1.KubeSchedulerConfiguration
	stray, err := strictjson.Lenient(doc.json, &versioned)
	switch version := configv1.SchemeGroupVersion.String(); {
	case err != nil:
		return doc.locate(err)
	case versioned.Kind != "KubeSchedulerConfiguration":
		return doc.locate(field.NotSupported(field.NewPath("kind"), versioned.Kind, []string{"KubeSchedulerConfiguration"}))
	case versioned.APIVersion != version:
		return doc.locate(field.NotSupported(field.NewPath("apiVersion"), versioned.APIVersion, []string{version}))
	case len(stray) > 0:
		return doc.locate(stray[0])
	case len(versioned.Extenders) > 0:
		return doc.locate(field.Forbidden(field.NewPath("extenders"), "a replay calls no server"))
	}
	for i, profile := range versioned.Profiles {
		if err := checkProfile(doc.child(fmt.Sprintf("profiles[%d]", i), nil), profile); err != nil {
			return err
		}
	}
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDecoder(), doc.json)
	if err != nil {
		return doc.locate(err)
	}
	config := SchedulerConfig{decoded.(*schedconfig.KubeSchedulerConfiguration), doc.position()}
	config.APIVersion = versioned.APIVersion
	if err := validation.ValidateKubeSchedulerConfiguration(config.KubeSchedulerConfiguration); err != nil {
		return doc.locate(err)
	}
	if i := slices.IndexFunc(t.Configs, config.overlaps); i >= 0 {
		return config.Origin.Errorf("the configuration at %s serves one of these scheduler names already", t.Configs[i].Origin)
	}
	t.Configs = append(t.Configs, config)
	return nil
}

func checkProfile(doc document, profile configv1.KubeSchedulerProfile) error {
	registry := plugins.NewInTreeRegistry()
	checkName := func(path, name string) error {
		if registry[name] == nil && name != pluginconfig.PluginName {
			return doc.at(path).Errorf("no plugin is called %q; a replay has the stock ones and %s", name, pluginconfig.PluginName)
		}
		return nil
	}
	if p := profile.Plugins; p != nil {
		for _, point := range []struct {
			name string
			set  configv1.PluginSet
		}{
			{"multiPoint", p.MultiPoint}, {"preFilter", p.PreFilter}, {"filter", p.Filter}, {"postFilter", p.PostFilter},
			{"preScore", p.PreScore}, {"score", p.Score}, {"reserve", p.Reserve}, {"permit", p.Permit}, {"preBind", p.PreBind},
		} {
			for i, plugin := range point.set.Enabled {
				if err := checkName(fmt.Sprintf("plugins.%s.enabled[%d].name", point.name, i), plugin.Name); err != nil {
					return err
				}
			}
		}
	}
	for i, c := range profile.PluginConfig {
		path := fmt.Sprintf("pluginConfig[%d]", i)
		if err := checkName(path+".name", c.Name); err != nil {
			return err
		}
		if err := checkArgs(c); err != nil {
			return doc.child(path+".args", nil).locate(err)
		}
	}
	return nil
}

func checkArgs(c configv1.PluginConfig) error {
	if c.Name == pluginconfig.PluginName {
		_, err := pluginconfig.Decode(c.Args.Raw)
		return err
	}
	kind := configv1.SchemeGroupVersion.WithKind(c.Name + "Args")
	if len(c.Args.Raw) == 0 || !scheme.Scheme.Recognizes(kind) {
		return nil
	}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(c.Args.Raw, &kind, nil)
	return err
}
