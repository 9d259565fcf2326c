package replay_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/preadmit/preadmit/simulator"
)

// scaled is how a run with an autoscaler ends.
type scaled struct{ Running, Pending, Added, Removed int }

func scaledOf(run simulator.Run) scaled {
	return scaled{run.Running, run.Pending, run.Autoscaling.NodesAdded, run.Autoscaling.NodesRemoved}
}

func TestAStrandedPodRunsOnlyWithNodeRequests(t *testing.T) {
	silent := load(t, "stranded")
	config := "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{" + arguments("nodeRequests: {enabled: false}") + "}]}"
	if err := silent.ReadConfig("config.yaml", strings.NewReader(config)); err != nil {
		t.Fatal(err)
	}
	for _, policy := range []simulator.Policy{simulator.Plugin, simulator.Gate} {
		for i, run := range replay(t, silent, policy, 5) {
			if got := scaledOf(run); got != (scaled{Running: 4, Pending: 2}) || run.Autoscaling.Stranded != 2 {
				t.Errorf("%s, run %d, without requests: %+v", policy, i, got)
			}
		}
		for i, run := range replay(t, load(t, "stranded"), policy, 5) {
			if got := scaledOf(run); got != (scaled{Running: 6, Added: 1}) {
				t.Errorf("%s, run %d, by default: %+v", policy, i, got)
			}
		}
	}
}

func TestNodeRequestsBuyOnlyWhatHelpsAndKeepIt(t *testing.T) {
	const twoHours = "{apiVersion: preadmit.io/v1, kind: Trace, duration: 2h}"
	config := func(requests string) string {
		return "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: default-scheduler, " +
			arguments("nodeRequests: {"+requests+"}, kubelets: [{margin: {cpu: 500m}, allowedUnsafeSysctls: []}]") + "}]}"
	}
	// Three of these pods seem to fit on a node, but only two do.
	web := func(replicas int) string { return deployment(replicas, "", "", podSpec("1300m", "")) }
	two := pool("a", 4, "min: 2, max: 9")
	on := config("")
	for name, test := range map[string]struct {
		documents []string
		want      scaled
	}{
		"an underused node stays":                 {[]string{two, on, web(5)}, scaled{Running: 5, Added: 1}},
		"and goes once it is not needed":          {[]string{two, on, web(5), at("30m", "patch: {kind: Deployment, name: web, with: {spec: {replicas: 4}}}")}, scaled{Running: 4, Added: 1, Removed: 1}},
		"only one of three half-empty nodes goes": {[]string{pool("a", 4, "max: 9"), on, web(6), at("10m", "patch: {kind: Deployment, name: web, with: {spec: {replicas: 3}}}")}, scaled{Running: 3, Added: 3, Removed: 1}},
		"it asks again if too few came":           {[]string{pool("a", 4, "min: 6, max: 20"), on, web(18)}, scaled{Running: 18, Added: 3}},
		"a pod that no new node would take":       {[]string{two, on, pod("large", "3800m", "")}, scaled{Pending: 1}},
		"the wrong OS":                            {[]string{two, on, pod("a", "1", "os: {name: windows}")}, scaled{Pending: 1}},
		"a forbidden sysctl":                      {[]string{two, on, pod("a", "1", "securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}")}, scaled{Pending: 1}},
		"one placeholder at a time":               {[]string{pool("a", 4, "min: 6, max: 20"), config("maxNodes: 1"), web(18)}, scaled{Running: 18, Added: 3}},
		"a pod that tolerates everything":         {[]string{two, on, deployment(5, "", "", podSpec("1300m", "tolerations: [{operator: Exists}]"))}, scaled{Running: 5, Added: 1}},
		"a pool at its maximum":                   {[]string{pool("a", 4, "min: 2, max: 2"), on, web(5), at("12s", "apply: "+pod("small", "100m", ""))}, scaled{Running: 5, Pending: 1}},
	} {
		result, err := simulator.Replay(t.Context(), parse(t, append(test.documents, twoHours)...), everyInstall(), nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, run := range result.Runs {
			if diff := cmp.Diff(test.want, scaledOf(run)); diff != "" || run.Rejected > 0 {
				t.Errorf("%s, under %+v: %d rejected, and %s", name, everyInstall()[i], run.Rejected, diff)
			}
		}
	}
}

// everyInstall is the plugin alone, both programs, and the gate alone.
func everyInstall() []simulator.Options {
	return []simulator.Options{{Policy: simulator.Plugin, Seed: 1}, {Policy: simulator.Gate, Seed: 1}, {Policy: simulator.Gate, Seed: 1, StockSchedulers: true}}
}
