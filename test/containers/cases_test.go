//go:build linux

package containers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// onWorkers is part of a pod's spec.
const onWorkers = "tolerations: [{key: dedicated, operator: Exists}], nodeSelector: {karpenter.sh/nodepool: workers"

// pods is a group of alike ones, with the label app=name.
type pods struct {
	name, scheduler          string
	count, milliCPU          int
	spec, container, selects string
}

func (p pods) podSpec() string {
	return fmt.Sprintf("{schedulerName: %s, %s %s}, containers: [{name: main, image: %q, resources: {requests: {cpu: %dm}}, %s}], %s}",
		p.scheduler, onWorkers, p.selects, cluster.PauseImage, p.milliCPU, p.container, p.spec)
}

func (s *site) deploy(p pods) {
	s.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: %[3]s}}}`, p.name, p.count, p.podSpec()))
}

// add makes bare pods while rejections are expected, so that no controller replaces a rejected one and every count is exact.
func (s *site) add(p pods) {
	if s.protected {
		s.deploy(p)
		return
	}
	for i := range p.count {
		s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, labels: {app: %[1]s}}, spec: %[3]s}", p.name, i, p.podSpec()))
	}
}

// waitUntilAtRest waits until so many pods run, and each other has been rejected or refused a place.
func (s *site) waitUntilAtRest(selector string, running int) cluster.Pods {
	s.Helper()
	var all cluster.Pods
	s.WaitFor(fmt.Sprint(running, " running pods, and no others on their way"), func() bool {
		all = s.Pods(selector)
		return len(all.Running()) == running && running+len(all.Rejected())+len(all.Refused()) == len(all)
	})
	return all
}

func (s *site) clear() {
	s.Run("sh", "-c", "kubectl delete deployments,replicasets --all")
	s.Must(s.Client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.WaitFor("the pods to go", func() bool { return len(s.Pods("app")) == 0 })
}

// A worker has 1500m beside its static pod.
var cases = []struct {
	name, reason      string
	rejected, running int
	play              func(s *site, scheduler string)
}{
	{"two schedulers", "OutOfcpu", 2, 2, func(s *site, scheduler string) { s.race(pods{count: 2, milliCPU: 600}, scheduler) }},
	{"a host port", "NodePorts", 1, 1, func(s *site, scheduler string) {
		s.race(pods{count: 1, milliCPU: 100, container: "ports: [{containerPort: 80, hostPort: 8080}]"}, scheduler)
	}},
	{"a sysctl", "SysctlForbidden", 2, 1, func(s *site, scheduler string) {
		s.add(pods{name: "search", scheduler: scheduler, count: 2, milliCPU: 100, spec: `securityContext: {sysctls: [{name: vm.max_map_count, value: "262144"}]}`})
		s.add(pods{name: "plain", scheduler: scheduler, count: 1, milliCPU: 100})
	}},
	{"a new node", "OutOfcpu", 1, 4, func(s *site, scheduler string) {
		s.add(pods{name: "web", scheduler: scheduler, count: 5, milliCPU: 600})
		s.waitUntilAtRest("app", 2)
		s.newcomer.RestartKubelet()
	}},
}

// race has another scheduler place its pods while the default scheduler's bindings of the same are on their way.
func (s *site) race(p pods, scheduler string) {
	if scheduler == v1.DefaultSchedulerName {
		scheduler = stockScheduler
	}
	sent := len(s.DefaultScheduler.Sent())
	s.DefaultScheduler.Bindings.Close()
	p.name, p.scheduler = "first", v1.DefaultSchedulerName
	s.add(p)
	s.WaitFor("the bindings", func() bool { return len(s.DefaultScheduler.Sent()) >= sent+p.count })
	p.name, p.scheduler = "second", scheduler
	s.add(p)
	s.WaitFor("the scheduler to decide", func() bool {
		second := s.Pods("app=second")
		return len(second.Running())+len(second.Refused()) == p.count
	})
	s.DefaultScheduler.Bindings.Open()
}

func (s *site) playUnderStock() {
	recording := filepath.Join(s.t.TempDir(), "recording.jsonl")
	recorder := s.RunCLI("record", recording, "--kubeconfig", s.AdminKubeconfig())
	s.WaitFor("the snapshot", func() bool { return strings.Contains(recorder.Log(), "recording changes") })
	// No log can show a static pod that has no mirror pod.
	unmirrored := s.Write("unmirrored.yaml", strings.NewReplacer("v1\nkind: Pod", "preadmit.io/v1\nkind: StaticPod\nmirrorAfter: 1h", "spec: {", "spec: {nodeName: worker-1, ").Replace(agent))
	var all cluster.Pods
	for _, c := range cases {
		c.play(s, stockScheduler)
		var rejected cluster.Pods
		s.WaitFor(c.name+" to cause rejections", func() bool {
			rejected = s.waitUntilAtRest("app", c.running).Rejected()
			return len(rejected) >= c.rejected
		})
		s.step("%s under stock: %d rejected, %d running", c.name, len(rejected), c.running)
		if len(rejected) != c.rejected || rejected[0].Status.Reason != c.reason {
			s.Errorf("want %d with %s, and the first says %s", c.rejected, c.reason, rejected[0].Status.Message)
		}
		all = append(all, rejected...)
		s.ExpectReplayToAgree(all, s.AuditLog(), unmirrored)
		s.ExpectReplayToAgree(all, recording, unmirrored)
		s.clear()
	}
	s.newcomer.Leave()
	recorder.Signal(os.Interrupt)
}

func (s *site) playProtected(protection, scheduler string) {
	s.protected = true
	for _, c := range cases {
		c.play(s, scheduler)
		rejected := s.waitUntilAtRest("app", c.running).Rejected()
		s.step("%s under %s: %d rejected, %d running", c.name, protection, len(rejected), c.running)
		for _, pod := range rejected {
			s.Errorf("%s: %s", pod.Name, pod.Status.Message)
		}
		s.clear()
	}
	s.newcomer.Leave()
}

// restartAKubelet leaves its rejected pods behind.
func (s *site) restartAKubelet() {
	s.Run("sh", "-c", "kubectl label node worker-0 disk=ssd")
	s.add(pods{name: "picky", scheduler: v1.DefaultSchedulerName, count: 2, milliCPU: 100, selects: ", disk: ssd"})
	s.add(pods{name: "plain", scheduler: v1.DefaultSchedulerName, count: 2, milliCPU: 100})
	s.waitUntilAtRest("app", 4)
	s.Run("sh", "-c", "kubectl label node worker-0 disk-")

	var report struct{ Findings []struct{ Object string } }
	output, _ := exec.CommandContext(s.Context(), cluster.InCheckout("bin/preadmit"), "check", "-o", "json", "--kubeconfig", s.AdminKubeconfig()).Output() // a finding is status 1
	s.Must(json.Unmarshal(output, &report))
	var named, rejected []string
	for _, finding := range report.Findings {
		named = append(named, finding.Object)
	}

	s.worker.RestartKubelet()
	// A rejected pod whose containers exit cleanly ends as Succeeded, so only its event shows the verdict.
	ended := func() cluster.Pods {
		return s.Pods("app").Where(func(pod v1.Pod) bool { return podutil.IsPodTerminal(&pod) })
	}
	s.WaitFor("the restart", func() bool { return len(ended()) > 0 })
	// A kubelet judges its old pods before any new one.
	s.add(pods{name: "later", scheduler: v1.DefaultSchedulerName, count: 1, milliCPU: 100})
	s.WaitForRunning("app=later", 1)
	events, err := s.Client.CoreV1().Events(metav1.NamespaceDefault).List(s.Context(), metav1.ListOptions{FieldSelector: "type=Warning,source=kubelet"})
	s.Must(err)
	for _, event := range events.Items {
		if slices.ContainsFunc(s.Pods("app"), func(pod v1.Pod) bool { return pod.UID == event.InvolvedObject.UID }) && strings.HasPrefix(event.Message, "Predicate") {
			rejected = append(rejected, "Pod/default/"+event.InvolvedObject.Name)
		}
	}
	s.WaitFor("the rejected pods to end", func() bool { return len(ended()) == len(rejected) })
	s.step("check named %v, and the restarted kubelet rejected %v", named, rejected)
	slices.Sort(named)
	if !slices.Equal(named, rejected) {
		s.Error("they differ")
	}
}
