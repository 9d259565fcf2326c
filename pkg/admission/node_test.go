package admission_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
)

type amounts = map[v1.ResourceName]string

func cpuPod(cpu string) *st.PodWrapper { return st.MakePod().Req(amounts{v1.ResourceCPU: cpu}) }

func TestAdmit(t *testing.T) {
	node := st.MakeNode().Capacity(amounts{v1.ResourceCPU: "1", v1.ResourcePods: "10", gpu: "0"}).Obj()
	sandboxed := func(cpu string) *v1.Pod {
		return cpuPod(cpu).Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("250m")}).Obj()
	}
	growing := func(reason string, generation, observed int64) *v1.Pod {
		pod := cpuPod("800m").Obj()
		pod.Generation = generation
		pod.Status = withStatus(cpuPod("200m").Obj(), cpuPod("200m").Obj()).Status
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: reason, ObservedGeneration: observed}}
		return pod
	}
	wantsGPU := admission.NewPod(st.MakePod().Req(amounts{gpu: "1"}).Obj())
	const short = "Node didn't have enough resource: "
	tests := []struct {
		name      string
		neighbour *v1.Pod
		pod       *admission.Pod
		want      string
	}{
		{"a neighbour's overhead counts twice", sandboxed("250m"), admission.NewPod(sandboxed("250m")), short + "cpu, requested: 500, used: 750, capacity: 1000"},
		{"the last pod's overhead counts once", cpuPod("500m").Obj(), admission.NewPod(sandboxed("250m")), ""},
		{"a deferred resize counts in full", growing(v1.PodReasonDeferred, 2, 2), admission.NewPod(cpuPod("500m").Obj()), short + "cpu, requested: 500, used: 800, capacity: 1000"},
		{"an infeasible resize does not count", growing(v1.PodReasonInfeasible, 2, 2), admission.NewPod(cpuPod("500m").Obj()), ""},
		{"a verdict on an earlier spec is ignored", growing(v1.PodReasonInfeasible, 3, 2), admission.NewPod(cpuPod("500m").Obj()), short + "cpu, requested: 500, used: 800, capacity: 1000"},
		{"a resource listed as zero is checked", cpuPod("0").Obj(), wantsGPU, short + "example.com/gpu, requested: 1, used: 0, capacity: 0"},
		{"unless a claim supplies it", cpuPod("0").Obj(), wantsGPU.WithClaimable(func(v1.ResourceName) bool { return true }), ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			books := admission.NewNode(node, true)
			books.AddBound(admission.NewPod(test.neighbour))
			if got := verdictOf(books.Admit(test.pod, nil)).message; got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestCountsOverheadTwice(t *testing.T) {
	for version, want := range map[string]bool{
		"v1.34.0": false, "v1.35.9-gke.100": false, "v1.36.0-eks-1a2b": true, "v1.37.2+k3s1": true, "v1.38.0-rc.0": false,
		"v0.0.0-master+$Format:%H$": true, "": true,
	} {
		if got := admission.CountsOverheadTwice(version); got != want {
			t.Errorf("%q: got %v, want %v", version, got, want)
		}
	}
}

func TestOverheadCountsOnceForARunningPodIfItsKubeletHasTheFix(t *testing.T) {
	node := st.MakeNode().Capacity(amounts{v1.ResourceCPU: "1"}).Obj()
	pod := cpuPod("250m").Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")}).Obj()
	for _, test := range []struct {
		countsTwice bool
		want        int64
	}{
		{countsTwice: true, want: 450},
		{countsTwice: false, want: 350},
	} {
		books := admission.NewNode(node, test.countsTwice)
		running := admission.NewPod(withStatus(pod, pod))
		got := books.Cost(running, v1.ResourceCPU)
		if got != test.want {
			t.Errorf("counting twice is %v: got %dm, want %dm", test.countsTwice, got, test.want)
		}
	}
}

func TestSidecarPortsCountFrom133(t *testing.T) {
	ports := []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	sidecar := admission.NewPod(&v1.Pod{Spec: v1.PodSpec{InitContainers: []v1.Container{{Ports: ports, RestartPolicy: new(v1.ContainerRestartPolicyAlways)}}}})
	plain := admission.NewPod(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Ports: ports}}}})
	for kubelet, counts := range map[string]bool{"v1.29.4": false, "v1.32.13": false, "v1.33.0": true} {
		books := admission.NewNode(&v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{KubeletVersion: kubelet}}}, false)
		books.AddBound(plain)
		if books.HoldsPortOf(sidecar) != counts || !books.HoldsPortOf(plain) {
			t.Errorf("on %s, want a sidecar's port to count: %v", kubelet, counts)
		}
	}
}

func TestOnlyAnUnreadVersionGetsAWarning(t *testing.T) {
	for kubelet, want := range map[string]string{"v1.28.15": "rules of 1.29", "v1.29.0": "", "v1.38.9-gke.1": "", "v1.39.0": "rules of 1.38", "v2.0.0": "rules of 1.38", "": ""} {
		if got := admission.VersionWarning(kubelet); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", kubelet, got, want)
		}
	}
}
