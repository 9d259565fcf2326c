package plugin_test

import (
	"fmt"

	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/pkg/plugin"
)

// A scheduler's main function would pass the same two values to app.WithPlugin.
func ExampleNewFactory() {
	registry := frameworkruntime.Registry{}
	fmt.Println(plugin.Name, registry.Register(plugin.Name, plugin.NewFactory()))
	// Output: KubeletAdmission <nil>
}
