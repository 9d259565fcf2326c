//go:build linux

// Package e2e_test runs the shipped programs and manifests on a real control plane.
package e2e_test

import (
	"fmt"
	"testing"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// workload is a Deployment whose pods have the label app=name.
type workload struct {
	name, cpu, scheduler string
	replicas             int
	version              int
	// extra is further fields of the pod's spec.
	extra string
}

// web fits three times on an empty node, and twice beside 431m of system pods.
func web(replicas int) workload {
	return workload{name: "web", cpu: "2500m", scheduler: cluster.SchedulerName, replicas: replicas}
}

func (w workload) yaml() string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  strategy: {rollingUpdate: {maxSurge: 50%%, maxUnavailable: 0}}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, version: v%[3]d}}
    spec:
      schedulerName: %s
      containers: [{name: main, image: main, resources: {requests: {cpu: %s}}}]
      %s
`, w.name, w.replicas, w.version, w.scheduler, w.cpu, w.extra)
}

const systemPodsPerNode = 3

// addSystemPods gives every later node a 100m static pod and 331m of DaemonSet pods.
func addSystemPods(c *cluster.Cluster, priorityClass string) {
	c.AddStaticPod("kube-proxy", `
apiVersion: v1
kind: Pod
metadata: {name: kube-proxy, namespace: kube-system, labels: {tier: system}}
spec:
  containers: [{name: main, image: main, resources: {requests: {cpu: 100m}}}]`)
	for name, cpu := range map[string]string{"log-agent": "200m", "metrics-agent": "131m"} {
		c.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %s, namespace: kube-system}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, tier: system}}
    spec:
      priorityClassName: %q
      containers: [{name: main, image: main, resources: {requests: {cpu: %s}}}]`, name, priorityClass, cpu))
	}
}

// stage is a cluster with the secondary scheduler installed and leading. It has no gate unless a test asks for one.
type stage struct {
	*cluster.Cluster
	scheduler *cluster.Scheduler
	proxy     *cluster.Proxy
	gate      *cluster.Gate
}

func newStage(tb testing.TB, options cluster.Options, stock bool, helmArgs ...string) *stage {
	tb.Helper()
	s := &stage{Cluster: cluster.Start(tb, options)}
	s.Install(cluster.Render(tb, append([]string{"--set", "gate.enabled=false"}, helmArgs...)...))
	s.proxy = s.NewProxy()
	s.scheduler = s.StartScheduler(cluster.SchedulerOptions{Stock: stock, Through: s.proxy})
	s.scheduler.WaitToLead()
	return s
}

// waitUntilStill waits until each of so many live pods runs or has been refused a place.
func (s *stage) waitUntilStill(selector string, live int) {
	s.Helper()
	s.WaitFor(fmt.Sprintf("%d pods with %q to run or be refused", live, selector), func() bool {
		pods := s.Pods(selector)
		return len(pods.Running())+len(pods.Refused()) == live
	})
}

// addSettledNodes leaves the settling hold no part in what follows.
func (s *stage) addSettledNodes(names ...string) (kubelets []*cluster.Process) {
	s.Helper()
	kubelets = s.AddNodes(names...)
	s.WaitFor("the nodes to settle", func() bool {
		heldBack, _ := s.scheduler.Metric("preadmit_held_back_cpu_cores") // stock has none
		if s.gate != nil {
			atGate, _ := s.gate.Metric("preadmit_gate_held_back_cpu_cores")
			heldBack += atGate
		}
		return heldBack == 0
	})
	return kubelets
}
