// Package schedulerconfig reads a KubeSchedulerConfiguration more strictly than
// upstream, which ignores the arguments of a misspelt plugin, and names no lines.
package schedulerconfig

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/strictjson"
)

// File is a configuration as it was written, without defaults.
type File struct {
	configv1.KubeSchedulerConfiguration
	Document document.Document
}

// Parse checks the fields and their types. It reads no feature gate.
func Parse(doc document.Document) (*File, error) {
	f := &File{Document: doc}
	stray, err := strictjson.Lenient(doc.JSON, &f.KubeSchedulerConfiguration)
	version := configv1.SchemeGroupVersion.String()
	switch {
	case err != nil:
		return nil, doc.Locate(err)
	case f.Kind != "KubeSchedulerConfiguration":
		return nil, doc.Locate(field.NotSupported(field.NewPath("kind"), f.Kind, []string{"KubeSchedulerConfiguration"}))
	case f.APIVersion != version:
		return nil, doc.Locate(field.NotSupported(field.NewPath("apiVersion"), f.APIVersion, []string{version}))
	case len(stray) > 0:
		return nil, doc.Locate(stray[0])
	}
	return f, nil
}

// scorer is leastwaste.Name, which this package may not import.
const scorer = "preadmit"

// Complete returns the configuration defaulted and validated. Beside the stock plugins it allows two more: our
// score plugin, and the plugin that ours names, whose arguments must pass decode.
func Complete[Args any](f *File, ours string, decode func([]byte) (Args, error)) (*schedconfig.KubeSchedulerConfiguration, error) {
	for i, profile := range f.Profiles {
		if err := checkProfile(f.Document.Child(fmt.Sprintf("profiles[%d]", i), nil), profile, ours, decode); err != nil {
			return nil, err
		}
	}
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDecoder(), f.Document.JSON)
	if err != nil {
		return nil, f.Document.Locate(err)
	}
	config := decoded.(*schedconfig.KubeSchedulerConfiguration)
	config.APIVersion = f.APIVersion
	if err := validation.ValidateKubeSchedulerConfiguration(config); err != nil {
		return nil, f.Document.Locate(err)
	}
	return config, nil
}

func checkProfile[Args any](doc document.Document, profile configv1.KubeSchedulerProfile, ours string, decode func([]byte) (Args, error)) error {
	registry := plugins.NewInTreeRegistry()
	checkName := func(path, name string) error {
		if registry[name] == nil && name != ours && name != scorer {
			return doc.At(path).Errorf("no plugin is called %q; there are the stock ones, %s and %s", name, ours, scorer)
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
		err := checkStockArgs(c)
		if c.Name == ours {
			_, err = decode(c.Args.Raw)
		}
		if err != nil {
			return doc.Child(path+".args", nil).Locate(err)
		}
	}
	return nil
}

func checkStockArgs(c configv1.PluginConfig) error {
	kind := configv1.SchemeGroupVersion.WithKind(c.Name + "Args")
	if len(c.Args.Raw) == 0 || !scheme.Scheme.Recognizes(kind) {
		return nil
	}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(c.Args.Raw, &kind, nil)
	return err
}
