//go:build linux

package e2e_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

func (s *stage) waitForEvent(reason, text string) {
	s.Helper()
	s.WaitFor("a "+reason+" event with "+text, func() bool {
		events, err := s.Client.CoreV1().Events(metav1.NamespaceDefault).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		s.Must(err)
		return strings.Contains(events.String(), text)
	})
}

func (s *stage) expectPositive(name string, labels ...string) {
	s.Helper()
	if value, _ := s.scheduler.Metric(name, labels...); value <= 0 {
		s.Errorf("%s%v is %v", name, labels, value)
	}
}

func (s *stage) expectServed(server *cluster.Server, name string) {
	_, plain := server.Metric(name)
	if _, histogram := server.Metric(name + "_count"); !plain && !histogram {
		s.Errorf("the alerts or the docs name %s, which is not served", name)
	}
}

func TestAuditCountsWhatItWouldHaveRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{}, false, append([]string{"--set", "scheduler.args.mode=Audit"}, slowBindings...)...)
	playOverhead(s)
	rejected := float64(len(s.Pods("").Rejected()))
	if rejected == 0 {
		t.Error("no pod was rejected, so something was refused")
	}
	s.scheduler.WaitForMetric(rejected, "preadmit_kubelet_rejections_total", `reason="OutOfcpu"`, `placed_by="plugin"`)
	if counted, _ := s.scheduler.Metric("preadmit_refusals_total", `mode="Audit"`, `reason="OutOfcpu"`); counted < rejected {
		t.Errorf("%v pods were rejected, and only %v counted", rejected, counted)
	}
	s.waitForEvent("WouldRefuse", "OutOfcpu")
}

func TestItRunsAgainstAnOlderAPIServerAndCanBeWatched(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Emulate: "1.34"}, false, "--set", "scheduler.args.maxHold=1m,scheduler.args.daemonSetDebtTimeout=1h")
	for _, want := range []string{`"Emulating the API server's version" version="1.34"`, `"Effective settings"`, `"maxHold": "1m0s"`} {
		if !strings.Contains(s.scheduler.Log(), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
	s.addSettledNodes("node")

	// Another scheduler's pod never lands, and a DaemonSet's pod cannot be created.
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: refused, namespace: strict}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: main, resources: {requests: {cpu: 500m}}}]}}}}`)
	s.scheduler.WaitForMetric(0.5, "preadmit_held_back_cpu_cores")
	s.Apply(workload{name: "orphan", cpu: "6", scheduler: "absent", replicas: 1}.yaml())
	s.WaitFor("the orphan", func() bool { return len(s.Pods("app=orphan")) == 1 })
	s.Apply(web(3).yaml())
	s.scheduler.WaitForMetric(3, "preadmit_pending_pods", `state="held"`)
	s.Apply(workload{name: "orphan", cpu: "6", scheduler: "absent"}.yaml())
	s.WaitForRunning("app=web", 2)
	s.scheduler.WaitForMetric(1, "preadmit_pending_pods", `state="refused"`)
	s.waitForEvent("KeptPending", "the room is held by DaemonSet strict/refused")
	s.expectPositive("preadmit_refusals_total", `cause="Owed"`, `reason="OutOfcpu"`)
	s.expectPositive("preadmit_hold_duration_seconds_sum")

	s.Must(s.Client.AppsV1().DaemonSets("strict").Delete(t.Context(), "refused", metav1.DeleteOptions{}))
	s.WaitForRunning("app=web", 3)
	s.scheduler.WaitForMetric(0, "preadmit_pending_pods")
	s.expectNoRejection()

	for _, name := range regexp.MustCompile(`preadmit_\w+`).FindAllString(cluster.Read(t, "manifests/alerts.yaml")+cluster.Read(t, "docs/operate/monitoring.md"), -1) {
		if !strings.HasPrefix(name, "preadmit_gate_") {
			s.expectServed(s.scheduler.Server, name)
		}
	}
	s.expectOnlyTheReaderGetsMetrics()
}

func (s *stage) expectOnlyTheReaderGetsMetrics() {
	s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: scraper}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: scraper}, subjects: [{kind: ServiceAccount, name: scraper, namespace: default}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: preadmit-metrics-reader}}`)
	token, ignore := s.Token(metav1.NamespaceDefault, "scraper"), func(*http.Response) {}
	s.WaitFor("the reader to get metrics", func() bool { return s.scheduler.Get("/metrics", token, ignore) == http.StatusOK })
	if status := s.scheduler.Get("/metrics", "", ignore); status != http.StatusForbidden {
		s.Errorf("a stranger gets status %d", status)
	}
}
