package replay_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/scenarios"
)

const scenarioSeeds = 10

// expectation is a scenario's "Expected" comment, in numbers.
type expectation struct {
	// cause explains some of stock's rejections. Without one, stock has none.
	cause simulator.Cause
	// running and unavoidable are the running pods and the rejections in every run under the plugin.
	running, unavoidable int
	// delaySeconds is the most that the plugin adds to the p99 time to bind.
	delaySeconds float64
}

var expectations = map[string]expectation{
	"rollout":               {cause: simulator.CauseDaemonSetPod, running: 50, delaySeconds: 5},
	"new-nodes":             {cause: simulator.CauseDaemonSetPod, running: 24, delaySeconds: 5},
	"new-nodes-critical":    {cause: simulator.CauseDaemonSetPod, running: 24, delaySeconds: 5},
	"daemonset-update":      {cause: simulator.CauseOtherScheduler, running: 6, delaySeconds: 5},
	"late-mirror":           {cause: simulator.CauseStaticPod, running: 6, delaySeconds: 5},
	"very-late-mirror":      {cause: simulator.CauseStaticPod, running: 4, delaySeconds: 5},
	"overhead":              {cause: simulator.CauseOverhead, running: 12, delaySeconds: 5},
	"two-schedulers":        {cause: simulator.CauseOtherScheduler, running: 30, delaySeconds: 5},
	"host-ports":            {cause: simulator.CauseForgottenPort, running: 1, unavoidable: 1, delaySeconds: 5},
	"slow-binding":          {cause: simulator.CauseNodeName, running: 3, delaySeconds: 5},
	"kubelet-versions":      {cause: simulator.CauseOverhead, running: 7, delaySeconds: 5},
	"limit-range":           {cause: simulator.CauseOtherScheduler, running: 8, delaySeconds: 5},
	"descheduler":           {cause: simulator.CauseOtherScheduler, running: 8, delaySeconds: 5},
	"deleted-mirror":        {cause: simulator.CauseStaticPod, running: 2, delaySeconds: 5},
	"sidecars":              {running: 18, delaySeconds: 5},
	"cold-cluster":          {running: 13, delaySeconds: 5},
	"uncreatable-daemonset": {running: 6, delaySeconds: 6},
}

func (rs runs) causes() (causes []simulator.Cause) {
	for _, run := range rs {
		for _, rejection := range run.Rejections {
			for _, unseen := range rejection.Unseen {
				causes = append(causes, unseen.Cause)
			}
		}
	}
	return causes
}

// shortfall says how runs under the plugin miss the expectation, or "".
func (e expectation) shortfall(plugin runs) string {
	got := plugin.totals()
	want := (totals{rejected: e.unavoidable * len(plugin)})
	if got != want {
		return fmt.Sprintf("got %+v, want %+v", got, want)
	}
	for _, run := range plugin {
		if run.Running != e.running || run.CutOff {
			return fmt.Sprintf("seed %d: %d pods run, want %d; cut off: %v", run.Seed, run.Running, e.running, run.CutOff)
		}
	}
	return ""
}

func TestScenarios(t *testing.T) {
	tested := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(expectations)), slices.Collect(maps.Keys(chainExpectations)), []string{"resize", "stranded"})))
	if all := slices.Sorted(slices.Values(scenarios.Names())); !slices.Equal(tested, all) {
		t.Errorf("the scenarios are %q, and those tested %q", all, tested)
	}
	for name, want := range expectations {
		t.Run(name, func(t *testing.T) {
			stock := replay(t, load(t, name), simulator.Stock, scenarioSeeds)
			plugin := replay(t, load(t, name), simulator.Plugin, scenarioSeeds)
			if want.cause == "" && stock.totals().rejected > 0 || want.cause != "" && !slices.Contains(stock.causes(), want.cause) {
				t.Errorf("stock has %d rejections with the causes %q, want %q", stock.totals().rejected, stock.causes(), want.cause)
			}
			if shortfall := want.shortfall(plugin); shortfall != "" {
				t.Error(shortfall)
			}
			if delay := plugin.worstBindSeconds() - stock.worstBindSeconds(); delay > want.delaySeconds {
				t.Errorf("the plugin adds %.1f s to the time to bind", delay)
			}
		})
	}
}

func TestThePluginAloneCannotCloseTheResizeRace(t *testing.T) {
	stock := replay(t, load(t, "resize"), simulator.Stock, 30)
	plugin := replay(t, load(t, "resize"), simulator.Plugin, 30)
	if !slices.Contains(plugin.causes(), simulator.CauseResize) || plugin.totals().rejected > stock.totals().rejected {
		t.Errorf("stock has %d rejections, and the plugin %d with the causes %q", stock.totals().rejected, plugin.totals().rejected, plugin.causes())
	}
}

func TestTheDemoGivesTheReportedMessage(t *testing.T) {
	const want = "requested: 2500, used: 5431, capacity: 7910"
	rejections := replay(t, load(t, scenarios.Default), simulator.Stock, 1)[0].Rejections
	if !slices.ContainsFunc(rejections, func(r simulator.Rejection) bool { return strings.HasSuffix(r.Message, want) }) {
		t.Errorf("no rejection of %+v ends in %q", rejections, want)
	}
}

func arguments(fields string) string {
	return "pluginConfig: [{name: KubeletAdmission, args: {" + fields + "}}]"
}

func replayWith(t *testing.T, scenario, scheduler, settings string) runs {
	t.Helper()
	config := fmt.Sprintf(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: %s, %s}]`, scheduler, settings)
	trace := load(t, scenario)
	if err := trace.ReadConfig("config.yaml", strings.NewReader(config)); err != nil {
		t.Fatal(err)
	}
	return replay(t, trace, simulator.Plugin, scenarioSeeds)
}

// Host ports have no switch. Their scenario fails under stock, which differs in nothing else.
func TestTakingOutAnyRemedyFailsAScenario(t *testing.T) {
	for _, test := range []struct{ scenario, scheduler, settings string }{
		{"overhead", "secondary", arguments("overheadAccounting: Once")},
		{"rollout", "secondary", arguments("daemonSetDebtTimeout: 0s")},
		{"daemonset-update", "secondary", arguments("daemonSetDebtTimeout: 0s")},
		{"very-late-mirror", "default-scheduler", arguments("staticPodDebtTimeout: 0s")},
		{"very-late-mirror", "default-scheduler", arguments("poolLabels: []")},
		{"late-mirror", "default-scheduler", arguments("settleTime: 0s")},
		{"two-schedulers", "secondary", arguments("maxHold: 0s")},
		{"slow-binding", "secondary", "plugins: {preBind: {disabled: [{name: KubeletAdmission}]}}"},
	} {
		want := expectations[test.scenario]
		if shortfall := want.shortfall(replayWith(t, test.scenario, test.scheduler, "")); shortfall != "" {
			t.Errorf("%s fails with every remedy: %s", test.scenario, shortfall)
		}
		if want.shortfall(replayWith(t, test.scenario, test.scheduler, test.settings)) == "" {
			t.Errorf("%s passes with %s", test.scenario, test.settings)
		}
	}
}

func TestADeclaredStaticPodNeedsNeitherSiblingsNorSettling(t *testing.T) {
	declared := arguments("settleTime: 0s, poolLabels: [], staticPods: [{name: kube-proxy, requests: {cpu: 500m}}]")
	for _, scenario := range []string{"late-mirror", "very-late-mirror"} {
		if shortfall := expectations[scenario].shortfall(replayWith(t, scenario, "default-scheduler", declared)); shortfall != "" {
			t.Errorf("%s: %s", scenario, shortfall)
		}
	}
}

func TestTwoCopiesOfThePluginBothFinish(t *testing.T) {
	var options []simulator.Options
	for seed := range int64(scenarioSeeds) {
		options = append(options, simulator.Options{Policy: simulator.Plugin, Seed: seed, PluginIn: []string{"default-scheduler", "secondary"}})
	}
	result, err := simulator.Replay(t.Context(), load(t, "two-schedulers"), options, nil)
	if err != nil {
		t.Fatal(err)
	}
	both := runs(result.Runs)
	if got := both.totals(); got.pendingThatFit > 0 || both.worstBindSeconds() > 5.5 {
		t.Errorf("got %+v, and up to %.1f s to bind", got, both.worstBindSeconds())
	}
}
