// Command preadmit-scheduler is kube-scheduler with the KubeletAdmission plugin
// registered. It takes the same flags and configuration.
package main

import (
	"os"

	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the build-info metric

	"github.com/preadmit/preadmit/cmd/preadmit-scheduler/internal/scheduler"
)

func main() { os.Exit(scheduler.Main()) }
