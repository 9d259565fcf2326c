//go:build linux

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

const unsafeSysctl = `securityContext: {sysctls: [{name: net.core.somaxconn, value: "4096"}]}`

const noUnsafeSysctls = `scheduler.args.kubelets=[{"allowedUnsafeSysctls": []}]`

func twoReplicas(name, extra string) string {
	return workload{name: name, cpu: "100m", scheduler: cluster.SchedulerName, replicas: 2, extra: extra}.yaml()
}

// waitUntilRefused waits for so many Pending pods whose reason has these words, and for no other live one.
func (s *stage) waitUntilRefused(selector string, count int, words string) {
	s.Helper()
	s.WaitFor(fmt.Sprintf("%d pods with %q to be refused with %q", count, selector, words), func() bool {
		pods := s.Pods(selector)
		refused := pods.Refused().Where(func(pod v1.Pod) bool {
			return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return strings.Contains(c.Message, words) })
		})
		return len(refused) == count && len(pods) == count+len(pods.Running())+len(pods.Rejected())
	})
}

var unsupported = []struct{ name, extra, reason string }{
	{"os", "os: {name: windows}", "PodOSNotSupported"},
	{"groups", "securityContext: {supplementalGroupsPolicy: Strict}", "SupplementalGroupsPolicyNotSupported"},
	{"sysctl", unsafeSysctl, "SysctlForbidden"},
}

func TestStockLoopsOnWhatAKubeletCannotRun(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{}, true)
	s.AddNodes("node")
	for _, w := range unsupported {
		s.Apply(twoReplicas(w.name, w.extra))
	}
	for _, w := range unsupported {
		s.WaitFor("a heap of "+w.reason, func() bool {
			return len(s.Pods("app="+w.name).Rejected().Where(func(pod v1.Pod) bool { return pod.Status.Reason == w.reason })) >= 6
		})
	}
}

func TestWhatTheAPIOrTheSettingsShowCostsNoPod(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{}, false, "--set-json", noUnsafeSysctls)
	s.AddNodes("node-0", "node-1")
	for _, w := range unsupported {
		s.Apply(twoReplicas(w.name, w.extra))
		s.waitUntilRefused("app="+w.name, 2, w.reason)
	}
	s.expectNoRejection()
}

// addWarmNodes waits out a new kubelet's delay in reporting rejections.
func (s *stage) addWarmNodes(names ...string) {
	s.Helper()
	s.addSettledNodes(names...)
	for _, name := range names {
		s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: canary-%s}, spec: {nodeName: %[1]s, os: {name: windows}, containers: [{name: c, image: c}]}}", name))
	}
	s.WaitFor("the canaries' verdicts", func() bool { return len(s.Pods("!app").Rejected()) >= len(names) })
}

func TestOnePodFindsOutForThePoolAndARestartForgetsNothing(t *testing.T) {
	t.Parallel()
	// No second probe is due while the test runs, however slowly.
	s := newStage(t, cluster.Options{}, false, "--set", "scheduler.args.rejectionBackoff=10m")
	s.addWarmNodes("node-0", "node-1")
	s.Apply(twoReplicas("tuned", unsafeSysctl))
	s.waitUntilRefused("app=tuned", 2, "earlier rejection")
	if rejected := len(s.Pods("app=tuned").Rejected()); rejected > 2 {
		t.Errorf("%d pods were rejected", rejected)
	}

	s.scheduler.Kill()
	s.scheduler = s.StartScheduler(cluster.SchedulerOptions{})
	s.Apply(twoReplicas("later", unsafeSysctl))
	s.waitUntilRefused("app=later", 2, "earlier rejection")
	if rejected := len(s.Pods("app=later").Rejected()); rejected > 0 {
		t.Errorf("%d pods were rejected after the restart", rejected)
	}
}

// The API server refuses the mirror pod, because the namespace does not exist.
const hiddenPod = `
apiVersion: v1
kind: Pod
metadata: {name: hidden, namespace: nowhere}
spec: {containers: [{name: main, image: main, resources: {requests: {cpu: 3}}}]}`

func TestAStaticPodWithoutAMirrorIsLearnedAndUnlearned(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{}, false, "--set", "scheduler.args.rejectionBackoff=15s")
	s.AddNodeWith("odd", hiddenPod)
	s.addWarmNodes("node-0", "node-1")
	start := time.Now()
	s.Apply(web(9).yaml())
	s.WaitForRunning("app=web", 7)
	s.waitUntilRefused("app=web", 2, "own count")
	// Two were in flight beside the one that fits. On a slow machine a probe may have followed.
	if rejected := len(s.Pods("app=web").Rejected()); rejected == 0 || rejected > 2+int(time.Since(start)/(15*time.Second)) {
		t.Errorf("%d pods were rejected", rejected)
	}

	s.RemoveOwnStaticPod("odd")
	s.WaitForRunning("app=web", 9)
}

const topologyCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, for a test"}
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names: {kind: NodeResourceTopology, plural: noderesourcetopologies}
  versions:
  - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

func TestTopologyReportsAreReadWithTheShippedRights(t *testing.T) {
	t.Parallel()
	s := &stage{Cluster: cluster.Start(t, cluster.Options{})}
	s.Install(cluster.Render(t, "--set", "gate.enabled=false"))
	s.Apply(topologyCRD)
	s.AddNodes("node")
	s.WaitForKind("topology.node.k8s.io/v1alpha2")
	report := func(available int) {
		s.Apply(fmt.Sprintf(`
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: node}
attributes: [{name: topologyManagerPolicy, value: single-numa-node}, {name: topologyManagerScope, value: pod}]
zones:
- {name: node-0, type: Node, resources: [{name: cpu, capacity: "4", allocatable: "3", available: "3"}]}
- {name: node-1, type: Node, resources: [{name: cpu, capacity: "4", allocatable: "4", available: "%d"}]}`, available))
	}
	report(2)
	s.StartScheduler(cluster.SchedulerOptions{})
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: pinned, labels: {app: pinned}},
  spec: {schedulerName: preadmit-scheduler, containers: [{name: c, image: c, resources: {limits: {cpu: 4, memory: 1Gi}}}]}}`)
	s.waitUntilRefused("app=pinned", 1, "TopologyAffinityError")
	report(4)
	s.WaitForRunning("app=pinned", 1)
}

// BenchmarkLoops counts the Failed pods that two replicas leave in 20 s, with default settings.
func BenchmarkLoops(b *testing.B) {
	cases := append(slices.Clone(unsupported), struct{ name, extra, reason string }{name: "unmirrored"})
	for _, stock := range []bool{true, false} {
		for _, c := range cases {
			b.Run(fmt.Sprintf("stock=%v/%s", stock, c.name), func(b *testing.B) {
				s := newStage(b, cluster.Options{}, stock)
				manifest := twoReplicas("web", c.extra)
				if c.reason == "" {
					s.AddNodeWith("odd", hiddenPod)
					manifest = web(9).yaml()
				}
				s.addWarmNodes("node-0", "node-1")
				for b.Loop() {
					s.Apply(manifest)
					time.Sleep(20 * time.Second)
				}
				b.ReportMetric(float64(len(s.Pods("app=web").Rejected())), "failed")
				b.ReportMetric(float64(len(s.Pods("app=web").Running())), "running")
			})
		}
	}
}
