package replay

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/simulator/internal/gate"
)

func (c *cluster) startGate(ctx context.Context) error {
	args, err := config.Decode(c.pluginArguments())
	if err != nil {
		return err
	}
	return gate.Start(c.engine, c.api, gate.Config{Args: args, Timing: c.timing, Logger: klog.FromContext(ctx), Denied: func() { c.journal.Run.Denied++ }})
}

// pluginArguments returns the first that any configuration gives, for the gate to share.
func (c *cluster) pluginArguments() []byte {
	for _, given := range c.trace.Configs {
		for _, profile := range given.Profiles {
			for _, plugin := range profile.PluginConfig {
				if raw, ok := plugin.Args.(*runtime.Unknown); ok && plugin.Name == config.PluginName {
					return raw.Raw
				}
			}
		}
	}
	return nil
}
