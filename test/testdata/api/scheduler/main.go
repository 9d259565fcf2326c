// This program follows "In a scheduler of your own" in the manual of the last
// release. make test-api builds it.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/preadmit/preadmit/pkg/plugin"
)

func main() {
	factory := plugin.NewFactory(plugin.WithMetrics())
	command := app.NewSchedulerCommand(app.WithPlugin(plugin.Name, factory))
	os.Exit(cli.Run(command))
}
