//go:build linux

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

func withGate(helmArgs ...string) []string {
	return append([]string{"--set", "gate.enabled=true"}, helmArgs...)
}

func newGatedStage(t *testing.T, stock bool, helmArgs ...string) *stage {
	t.Helper()
	s := newStage(t, cluster.Options{}, stock, withGate(helmArgs...)...)
	s.gate = s.StartGate(nil)
	return s
}

// gateRaces are those that no plugin can close. Without the gate, each ends in a
// rejection under either scheduler.
var gateRaces = []race{
	{name: "resize", play: playResize, message: "requested: 2500, used: 6000", running: 1},
	{name: "host-port", play: playHostPort, message: "NodePorts", running: 1},
	{name: "node-name", play: playNodeName, message: "requested: 2500, used: 6000", running: 1},
}

// overtake lets something else reach the only node while a web pod's binding is on its way.
func (s *stage) overtake(deployment workload, other func()) {
	sent := len(s.proxy.Sent())
	s.proxy.Bindings.Close()
	s.Apply(deployment.yaml())
	s.WaitFor("the binding", func() bool { return len(s.proxy.Sent()) > sent })
	other()
	s.proxy.Bindings.Open()
	s.WaitFor("the web pod to lose", func() bool { return len(s.Pods("app=web").Refused())+len(s.Pods("app=web").Rejected()) > 0 })
}

func barePod(name, cpu, extra string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}},
  spec: {containers: [{name: main, image: main, resources: {requests: {cpu: %s}}}], %s}}`, name, cpu, extra)
}

func playResize(s *stage) {
	s.addSettledNodes("node")
	s.Apply(barePod("db", "3", "nodeName: node"))
	s.WaitForRunning("app=db", 1)
	s.overtake(web(1), func() {
		_, err := s.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(s.Context(), "db", types.StrategicMergePatchType,
			[]byte(`{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"6"}}}]}}`), metav1.PatchOptions{}, "resize")
		s.Must(err)
	})
}

func playNodeName(s *stage) {
	s.addSettledNodes("node")
	s.overtake(web(1), func() { s.Apply(barePod("debug", "6", "nodeName: node")) })
}

func playHostPort(s *stage) {
	s.addSettledNodes("node")
	const port = "initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]"
	deployment := web(1)
	deployment.extra = port
	s.overtake(deployment, func() {
		s.Apply(barePod("ingress", "1", port))
		s.WaitForRunning("app=ingress", 1)
	})
}

func TestRacesThatNeedTheGate(t *testing.T) {
	t.Parallel()
	for _, r := range gateRaces {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, cluster.Options{}, false)
			r.play(s)
			if !slices.ContainsFunc(s.Pods("").Rejected(), func(pod v1.Pod) bool { return strings.Contains(pod.Status.Message, r.message) }) {
				t.Errorf("no rejection says %q", r.message)
			}
		})
	}
}

func TestRacesUnderTheGate(t *testing.T) {
	t.Parallel()
	for _, r := range slices.Concat(races, gateRaces) {
		for name, stock := range map[string]bool{"stock": true, "ours": false} {
			t.Run(r.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				helmArgs := r.helmArgs
				if r.name == "new-nodes" {
					helmArgs = []string{"--set", "gate.exemptNamespaces={kube-system}"} // as some clouds impose
				}
				s := newGatedStage(t, stock, helmArgs...)
				r.play(s)
				s.WaitFor("the nodes to be full", s.nothingPendingWouldFit)
				s.waitForBoundPods()
				s.expectNoRejection()
				if denials, _ := s.gate.Metric("preadmit_gate_denials_total"); stock && denials == 0 {
					t.Error("the gate denied nothing, so there was no race")
				}
				if strings.Contains(s.AuditLogText(), "Preempted in order to admit") {
					t.Error("a kubelet preempted a pod")
				}
			})
		}
	}
}
