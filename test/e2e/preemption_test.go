//go:build linux

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// fillWithBatch has the default scheduler fill the nodes with pods that ours may preempt.
func (s *stage) fillWithBatch(nodes ...string) {
	s.addSettledNodes(nodes...)
	s.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -10}")
	s.Apply(workload{name: "batch", cpu: "2500m", scheduler: v1.DefaultSchedulerName, replicas: 3 * len(nodes), extra: "priorityClassName: low"}.yaml())
	s.WaitForRunning("app=batch", 3*len(nodes))
}

func TestPreemptingBesideAStockScheduler(t *testing.T) {
	t.Parallel()
	s := newGatedStage(t, false)
	s.fillWithBatch("node-0", "node-1", "node-2", "node-3")
	victims := s.Pods("app=batch")
	s.Apply(web(4).yaml())
	s.WaitForRunning("app=web", 4)
	s.waitUntilStill("app=batch", 12)
	s.expectNoRejection()
	left := s.Pods("app=batch").Running().Where(func(pod v1.Pod) bool {
		return slices.ContainsFunc(victims, func(old v1.Pod) bool { return old.UID == pod.UID })
	})
	// A replacement that was bound and evicted again would show only in the log.
	if log := s.Replay(s.AuditLog(), "--policy", "recorded")[0]; len(left) != 8 || log.SchedulerPreempted > 4 || log.Rejected > 0 {
		t.Errorf("%d of the first pods were evicted, and the log replays with %d evictions and %d rejections", 12-len(left), log.SchedulerPreempted, log.Rejected)
	}
	s.ExpectNoWriteToANode()
}

func TestPreemptingWithoutTheGateWarns(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{}, false)
	s.fillWithBatch("node")
	s.Apply(web(1).yaml())
	s.waitForEvent("PreemptionNeedsGate", "preadmit-gate")
}

// No kubelet of 1.36 is at hand, so the test writes the node and the status that one would.
func TestOnAClusterOf136OverheadCountsOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Emulate: "1.36"}, false)
	s.Apply(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: runsc, overhead: {podFixed: {cpu: 250m}}}`)
	node := st.MakeNode().Name("old").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "7910m", v1.ResourcePods: "110"}).Obj()
	node.Status.NodeInfo.KubeletVersion = "v1.36.3"
	_, err := s.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
	s.Must(err)
	pods, withOverhead := s.Client.CoreV1().Pods(metav1.NamespaceDefault), v1.ResourceList{v1.ResourceCPU: resource.MustParse("2600m")}
	for i := range 3 {
		name := fmt.Sprint("web-", i)
		s.Apply(barePod(name, "2350m", strings.Join([]string{"schedulerName: " + cluster.SchedulerName, "runtimeClassName: sandboxed", "tolerations: [{operator: Exists}]"}, ", ")))
		s.WaitFor(name+" to be bound", func() bool { return len(s.Pods("app="+name).On("old")) == 1 })
		pod := s.Pods("app=" + name)[0]
		pod.Status.AllocatedResources, pod.Status.Resources = withOverhead, &v1.ResourceRequirements{Requests: withOverhead}
		_, err := pods.UpdateStatus(t.Context(), &pod, metav1.UpdateOptions{})
		s.Must(err)
	}
}
