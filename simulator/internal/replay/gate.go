package replay

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/internal/promise"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/simulator/internal/gate"
)

func (c *Cluster) startGate(ctx context.Context, args *config.KubeletAdmissionArgs) {
	c.gate = gate.Start(ctx, c.Engine, c.API, gate.Config{
		Args:         args,
		DenyNodeName: c.DenyNodeName,
		Timing:       c.timing,
		MayFail:      c.strikes(func(name string) bool { return name == "" }),
		Witness:      gateWitness{cluster: c},
		Wrote:        c.audit.writesOf(gate.Name),
	})
}

// gateWitness passes on the gate's answers, and asks the kubelet about each denial.
type gateWitness struct{ cluster *Cluster }

func (w gateWitness) Reviewed(review promise.Review) {
	c := w.cluster
	switch review.Outcome {
	case marks.Denied, marks.Held:
		review.WouldRun = c.kubelets.WouldAdmit(review.Pod, review.Node)
		c.witness.Denied(review.Pod, !review.WouldRun)
	case marks.LetThrough:
		c.witness.LetThrough(review.Pod, review.Reason)
	}
	c.audit.tell(func(checker *promise.Checker) { checker.Reviewed(review) })
}

func (w gateWitness) SetParkingWebhook(exists bool) {
	w.cluster.audit.tell(func(checker *promise.Checker) { checker.SetParkingWebhook(exists) })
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
