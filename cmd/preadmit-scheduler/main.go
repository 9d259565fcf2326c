// Command preadmit-scheduler is kube-scheduler with the KubeletAdmission plugin
// registered. It takes the same flags and configuration.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the build-info metric
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/preadmit/preadmit/pkg/plugin"
)

func main() {
	command := app.NewSchedulerCommand(app.WithPlugin(plugin.Name, plugin.NewFactory()))
	command.Use = "preadmit-scheduler"
	command.Long = "preadmit-scheduler is kube-scheduler with the " + plugin.Name + ` plugin registered.
Enable the plugin under plugins.multiPoint in the file given to --config.`
	os.Exit(cli.Run(command))
}
