package replay

import (
	"context"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/simulator/internal/gate"
)

func (c *Cluster) startGate(ctx context.Context) error {
	args, err := config.Decode(c.pluginArguments())
	if err != nil {
		return err
	}
	return gate.Start(ctx, c.Engine, c.API, gate.Config{Args: args, DenyNodeName: c.DenyNodeName, Timing: c.timing, Witness: gateWitness{c.witness, c}})
}

// gateWitness asks the kubelet about each denial.
type gateWitness struct {
	Witness
	cluster *Cluster
}

func (w gateWitness) Denied(pod *v1.Pod, node string) {
	w.Witness.Denied(pod, !w.cluster.kubelets.WouldAdmit(pod, node))
}

// pluginArguments returns the first that any configuration gives, for the gate to share.
func (c *Cluster) pluginArguments() []byte {
	for _, given := range c.trace.Configs {
		for _, profile := range given.Profiles {
			if raw := argumentsOf(&profile); raw != nil {
				return raw
			}
		}
	}
	return nil
}

func isPluginConfig(p schedconfig.PluginConfig) bool { return p.Name == config.PluginName }

func argumentsOf(profile *schedconfig.KubeSchedulerProfile) []byte {
	for _, plugin := range profile.PluginConfig {
		if raw, ok := plugin.Args.(*runtime.Unknown); ok && isPluginConfig(plugin) {
			return raw.Raw
		}
	}
	return nil
}

// setBesideGate tells a profile's plugin whether this run has the gate, as the chart would.
func setBesideGate(profile *schedconfig.KubeSchedulerProfile, besideGate bool) {
	args, err := config.Decode(argumentsOf(profile))
	if err != nil {
		return // the scheduler reports it
	}
	args.BesideGate = besideGate
	raw, _ := json.Marshal(args) // an API type always encodes
	others := slices.DeleteFunc(profile.PluginConfig, isPluginConfig)
	others = append(others, schedconfig.PluginConfig{Name: config.PluginName, Args: &runtime.Unknown{Raw: raw}})
	profile.PluginConfig = others
}
