//go:build linux

package e2e_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// fullCluster has two nodes, each exactly filled by three pods. So a leaked
// reservation or a stranded pod shows as a rollout that never finishes.
type fullCluster struct {
	*stage
	kubelets []*cluster.Process
	web      workload
}

func newFullCluster(t *testing.T) *fullCluster {
	t.Helper()
	f := &fullCluster{stage: newStage(t, cluster.Options{}, false), web: web(6)}
	f.kubelets = f.addSettledNodes("node-0", "node-1")
	return f
}

// reserveAll starts a rollout from nothing, and stops it with every binding on its way.
func (f *fullCluster) reserveAll() []v1.Binding {
	f.Helper()
	f.clear()
	sent := len(f.proxy.Sent())
	f.proxy.Bindings.Close()
	f.Apply(f.web.yaml())
	f.WaitFor("six bindings", func() bool { return len(f.proxy.Sent()) == sent+6 })
	f.scheduler.WaitForMetric(6, "preadmit_reservations")
	return f.proxy.Sent()[sent:]
}

func (f *fullCluster) clear() {
	f.Helper()
	f.Apply(web(0).yaml())
	f.WaitFor("no pods", func() bool { return len(f.Pods("app=web")) == 0 })
}

func (f *fullCluster) expectRecovery(running int) {
	f.Helper()
	f.WaitFor("the pods to run", func() bool {
		if f.scheduler.Exited() {
			f.scheduler.Start() // as its kubelet would, after it lost the lock
		}
		return len(f.Pods("app=web").Running()) == running
	})
	f.scheduler.WaitForMetric(0, "preadmit_reservations")
	f.expectNoRejection()
}

func TestFaultsOfTheScheduler(t *testing.T) {
	t.Parallel()
	f := newFullCluster(t)

	t.Log("killed with bindings on their way, and started again")
	f.reserveAll()
	f.scheduler.Kill()
	f.proxy.Bindings.Open()
	f.scheduler.Start()
	f.expectRecovery(6)

	t.Log("killed again, with a second replica waiting")
	standby := f.StartScheduler(cluster.SchedulerOptions{Through: f.proxy})
	f.reserveAll()
	standby.WaitForMetric(0, "preadmit_reservations")
	f.scheduler.Kill()
	f.proxy.Bindings.Open()
	f.scheduler = standby
	f.expectRecovery(6)
}

func TestFaultsOfTheCluster(t *testing.T) {
	t.Parallel()
	f := newFullCluster(t)

	t.Log("bindings fail")
	f.proxy.FailBindings(8)
	f.Apply(f.web.yaml())
	f.expectRecovery(6)
	if sent := len(f.proxy.Sent()); sent != 8+6 {
		t.Errorf("%d bindings were sent, want 8 that fail and 6 that land", sent)
	}

	t.Log("the API server restarts with bindings on their way")
	f.reserveAll()
	f.APIServer.Kill()
	f.proxy.Bindings.Open()
	f.APIServer.Start()
	f.WaitForAPIServer()
	f.expectRecovery(6)

	t.Log("a pod and a node are deleted while they are reserved")
	bindings := f.reserveAll()
	doomed := bindings[slices.IndexFunc(bindings, func(b v1.Binding) bool { return b.Target.Name == "node-0" })]
	f.Must(f.Client.CoreV1().Pods(doomed.Namespace).Delete(t.Context(), doomed.Name, metav1.DeleteOptions{}))
	f.kubelets[1].Kill()
	f.Must(f.Client.CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{}))
	f.proxy.Bindings.Open()
	f.expectRecovery(3)
}
