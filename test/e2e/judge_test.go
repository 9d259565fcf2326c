//go:build linux

package e2e_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/test/internal/cluster"
)

func (s *stage) nodes() []v1.Node {
	nodes, err := s.Client.CoreV1().Nodes().List(s.Context(), metav1.ListOptions{})
	s.Must(err)
	return nodes.Items
}

// kubeletAdmits asks upstream's handler.
func (s *stage) kubeletAdmits(node v1.Node, pod v1.Pod, others cluster.Pods) bool {
	handler := lifecycle.NewPredicateAdmitHandler(
		func(context.Context, bool) (*v1.Node, error) { return &node, nil },
		lifecycle.NewAdmissionFailureHandlerStub(),
		func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil })
	attributes := &lifecycle.PodAdmitAttributes{Pod: &pod}
	for i := range others {
		attributes.OtherPods = append(attributes.OtherPods, &others[i])
	}
	return handler.Admit(klog.NewContext(s.Context(), logr.Discard()), attributes).Admit
}

// wouldSurviveReadmission counts the running pods, system pods aside, that a
// kubelet would admit again after a restart.
func (s *stage) wouldSurviveReadmission() (survivors int) {
	for _, node := range s.nodes() {
		var admitted cluster.Pods
		for _, pod := range slices.Concat(s.Pods("tier"), s.Pods("!tier")).Running().On(node.Name) {
			if s.kubeletAdmits(node, pod, admitted) {
				admitted = append(admitted, pod)
				if pod.Labels["tier"] == "" {
					survivors++
				}
			}
		}
	}
	return survivors
}

func (s *stage) nothingPendingWouldFit() bool {
	pods := s.Pods("")
	return !slices.ContainsFunc(s.nodes(), func(node v1.Node) bool {
		return slices.ContainsFunc(pods.On(""), func(pod v1.Pod) bool { return s.kubeletAdmits(node, pod, pods.On(node.Name)) })
	})
}

func (s *stage) replay(args ...string) []simulator.Run {
	s.Helper()
	command := exec.CommandContext(s.Context(), cluster.InCheckout("bin/preadmit"), append([]string{"replay", s.AuditLog(), "-o", "json"}, args...)...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		s.Fatal(err, stderr.String())
	}
	var result simulator.Result
	s.Must(json.Unmarshal(output, &result))
	return result.Runs
}

func runningBesideSystemPods(run simulator.Run) (running int) {
	for _, workload := range run.Workloads {
		if !strings.HasPrefix(workload.Name, "DaemonSet/") {
			running += workload.Running
		}
	}
	return running
}

// compareWithSimulator feeds the run's audit log to preadmit replay.
func (s *stage) compareWithSimulator(stock bool, runningUnderOurs int) {
	s.Helper()
	reported, computed := map[string]int{}, map[string]int{}
	for _, pod := range s.Pods("").Rejected() {
		reported[pod.Spec.NodeName+" "+pod.Status.Reason]++
	}
	running := len(s.Pods("!tier").Running())
	recorded := s.replay("--policy", "recorded")[0]
	for _, rejection := range recorded.Rejections {
		computed[rejection.Node+" "+rejection.Reason]++
	}
	if diff := cmp.Diff(reported, computed); diff != "" {
		s.Errorf("rejections in the cluster (-) and in the simulator (+): %s", diff)
	}
	// The log ends as its last pod starts, which the simulated one may do a moment later.
	if got := runningBesideSystemPods(recorded); got > running || recorded.KubeletPreempted > 0 {
		s.Errorf("%d pods run in the cluster; in the simulator %d run and %d were preempted", running, got, recorded.KubeletPreempted)
	}
	s.Logf("cluster: %d rejected, %d running; recorded policy: %d rejected", len(s.Pods("").Rejected()), running, recorded.Rejected)
	if !stock {
		return
	}
	const seeds = 20
	for _, policy := range []string{"stock", "plugin"} {
		var rejected, preempted, running, stranded float64
		for _, run := range s.replay("--policy", policy, "--seeds", "20") {
			rejected, preempted = rejected+float64(run.Rejected), preempted+float64(run.KubeletPreempted)
			running, stranded = running+float64(runningBesideSystemPods(run)), stranded+float64(run.PendingThatFit)
		}
		s.Logf("%s policy, mean of %d seeds: %.2f rejected, %.2f preempted by a kubelet, %.2f running", policy, seeds, rejected/seeds, preempted/seeds, running/seeds)
		// Two schedulers may share the room out differently from seed to seed.
		if policy == "plugin" && (stranded > 0 || running/seeds < 0.8*float64(runningUnderOurs)) {
			s.Errorf("the simulator predicts %.2f running and %v stranded under the plugin; the cluster runs %d", running/seeds, stranded, runningUnderOurs)
		}
	}
}
