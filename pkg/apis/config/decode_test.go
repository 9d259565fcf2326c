package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/preadmit/preadmit/pkg/apis/config"
)

func TestNoArgumentsGiveTheDocumentedBounds(t *testing.T) {
	args, err := config.Decode(nil)
	if err != nil {
		t.Fatal(err)
	}
	got := []time.Duration{args.MaxHold.Duration, args.SettleTime.Duration, args.DaemonSetDebtTimeout.Duration, args.StaticPodDebtTimeout.Duration}
	if diff := cmp.Diff([]time.Duration{5 * time.Second, 3 * time.Second, 30 * time.Second, 2 * time.Minute}, got); diff != "" {
		t.Error(diff)
	}
}

func TestZeroAndEmptyAreNotDefaulted(t *testing.T) {
	args, err := config.Decode([]byte(`{"maxHold": "0s", "poolLabels": []}`))
	if err != nil {
		t.Fatal(err)
	}
	if args.MaxHold.Duration != 0 || len(args.PoolLabels) != 0 {
		t.Errorf("got maxHold %v and poolLabels %q", args.MaxHold, args.PoolLabels)
	}
}

func TestAnErrorNamesTheField(t *testing.T) {
	for input, want := range map[string]string{
		`{"maxHolds": "1s"}`:                  "maxHolds: unknown field",
		`{"MaxHold": "1s"}`:                   "MaxHold: unknown field",
		`{"maxHold": "1s", "maxHold": "2s"}`:  "maxHold: duplicate field",
		`{"maxHold": 5}`:                      "maxHold: cannot read 5",
		`{"maxHold": "-1s"}`:                  "maxHold: Invalid value",
		`{"maxHold": "5m"}`:                   "maxHold: Invalid value",
		`{"staticPodDebtTimeout": "2h"}`:      "staticPodDebtTimeout: Invalid value",
		`{"apiVersion": "v2"}`:                "apiVersion: Unsupported value",
		`{"overheadAccounting": "Thrice"}`:    "overheadAccounting: Unsupported value",
		`{"poolLabels": ["ok", "not a key"]}`: "poolLabels[1]: Invalid value",
		`{"staticPods": [{}]}`:                "staticPods[0].name: Invalid value",

		`{"staticPods": [{"name": "a"}, {"name": "a"}]}`:                  "staticPods[1].name: Duplicate value",
		`{"staticPods": [{"name": "a", "requests": {"cpu": "lots"}}]}`:    `staticPods[0].requests.cpu: cannot read "lots"`,
		`{"staticPods": [{"name": "a", "requests": {"cpus": "1"}}]}`:      "staticPods[0].requests[cpus]: Invalid value",
		`{"staticPods": [{"name": "a", "requests": {"cpu": "-1"}}]}`:      "must not be negative",
		`{"staticPods": [{"name": "a", "hostPorts": [{"port": 70000}]}]}`: "staticPods[0].hostPorts[0].port: Invalid value",
	} {
		if _, err := config.Decode([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", input, err, want)
		}
	}
}
