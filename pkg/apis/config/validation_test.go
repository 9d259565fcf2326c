package config_test

import (
	"strings"
	"testing"

	"github.com/preadmit/preadmit/pkg/apis/config"
)

func TestKubeletsAndNodeRequestsAreValidated(t *testing.T) {
	for input, want := range map[string]string{
		`{"overheadFixedIn": ["soon"]}`:                                              "overheadFixedIn[0]: Invalid value",
		`{"kubelets": [{"allowedUnsafeSysctls": ["vm.swappiness"]}]}`:                "kubelets[0].allowedUnsafeSysctls[0]: Invalid value",
		`{"kubelets": [{"margin": {"cpu": "-1"}}]}`:                                  "kubelets[0].margin[cpu]: Invalid value",
		`{"kubelets": [{"cpuManager": {"policy": "dynamic"}}]}`:                      "cpuManager.policy: Unsupported value",
		`{"kubelets": [{"cpuManager": {"policy": "none", "fullPCPUsOnly": true}}]}`:  "cpuManager.fullPCPUsOnly: Forbidden",
		`{"kubelets": [{"cpuManager": {"policy": "static", "threadsPerCore": 17}}]}`: "cpuManager.threadsPerCore: Invalid value",
		`{"nodeRequests": {"maxNodes": 5001}}`:                                       "nodeRequests.maxNodes: Invalid value",
		`{"nodeRequests": {"namespace": "Not A Name"}}`:                              "nodeRequests.namespace: Invalid value",
		`{"nodeRequests": {"serviceAccount": "Not A Name"}}`:                         "nodeRequests.serviceAccount: Invalid value",
	} {
		if _, err := config.Decode([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", input, err, want)
		}
	}
}
