package scheduler

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/schedulerconfig"
	pluginconfig "github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/plugin"
)

const enableIt = "enable " + plugin.Name + " under plugins.multiPoint"

func readConfig(path string) (*schedulerconfig.File, error) {
	whole := document.Position{File: path}
	if path == "" {
		return nil, whole.Errorf("--config is required, or this would run as a second default scheduler; %s there", enableIt)
	}
	r, err := os.Open(path)
	if err != nil {
		return nil, document.Position{}.Errorf("%w", err)
	}
	defer func() { _ = r.Close() }() // it is only read
	var file *schedulerconfig.File
	err = document.Each(path, r, func(doc document.Document) (err error) {
		if file != nil {
			return doc.Position().Errorf("a second document, which the scheduler would ignore")
		}
		file, err = schedulerconfig.Parse(doc)
		return err
	})
	if err == nil && (file == nil || len(file.Profiles) == 0) {
		err = whole.Errorf("there are no profiles; add one and %s", enableIt)
	}
	return file, err
}

// checkPolicy refuses a configuration that would run, but not as its author meant.
func checkPolicy(file *schedulerconfig.File, flags *pflag.FlagSet) error {
	config, err := schedulerconfig.Complete(file, pluginconfig.PluginName, pluginconfig.Decode)
	if err != nil {
		return err
	}
	for i, profile := range config.Profiles {
		if err := checkEnabled(profile); err != nil {
			return file.Document.At(fmt.Sprintf("profiles[%d].plugins", i)).Errorf("%w; %s", err, enableIt)
		}
	}
	if takesDefaultLock(config, flags) {
		return file.Document.At("leaderElection").Errorf("this is the default scheduler's leader lock, " +
			"so one of the two would never run; set leaderElection.resourceName")
	}
	return nil
}

func checkEnabled(profile schedconfig.KubeSchedulerProfile) error {
	p := profile.Plugins
	listed := func(plugins []schedconfig.Plugin, names ...string) bool {
		return slices.ContainsFunc(plugins, func(p schedconfig.Plugin) bool { return slices.Contains(names, p.Name) })
	}
	running := 0
	needed := []schedconfig.PluginSet{p.PreFilter, p.Filter, p.Reserve}
	for _, point := range needed {
		if listed(point.Enabled, plugin.Name) || listed(p.MultiPoint.Enabled, plugin.Name) && !listed(point.Disabled, plugin.Name, "*") {
			running++
		}
	}
	switch {
	case running == len(needed):
	case running > 0:
		return fmt.Errorf("%s must run in all of preFilter, filter and reserve", plugin.Name)
	case slices.ContainsFunc(profile.PluginConfig, func(c schedconfig.PluginConfig) bool { return c.Name == plugin.Name }):
		return fmt.Errorf("%s has arguments but is not enabled", plugin.Name)
	default:
		klog.Warningf("Profile %q does not enable %s, and places pods as a stock scheduler does", profile.SchedulerName, plugin.Name)
	}
	return nil
}

func takesDefaultLock(config *schedconfig.KubeSchedulerConfiguration, flags *pflag.FlagSet) bool {
	setting := func(flag, inFile string) string {
		if flags.Changed(flag) {
			return flags.Lookup(flag).Value.String()
		}
		return inFile
	}
	lock := config.LeaderElection
	return setting("leader-elect", fmt.Sprint(lock.LeaderElect)) == "true" &&
		setting("leader-elect-resource-namespace", lock.ResourceNamespace) == "kube-system" &&
		setting("leader-elect-resource-name", lock.ResourceName) == "kube-scheduler" &&
		!slices.ContainsFunc(config.Profiles, func(p schedconfig.KubeSchedulerProfile) bool { return p.SchedulerName == v1.DefaultSchedulerName })
}
