package admission_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
)

func withCondition(kind v1.NodeConditionType, status v1.ConditionStatus, message string) func(*v1.Node) {
	return func(node *v1.Node) {
		node.Status.Conditions = []v1.NodeCondition{{Type: kind, Status: status, Message: message}}
	}
}

func podWith(change func(*v1.PodSpec)) *v1.Pod {
	pod := st.MakePod().Container("app").Obj()
	change(&pod.Spec)
	return pod
}

func podWithSysctl(name string, hostNetwork bool) *v1.Pod {
	return podWith(func(spec *v1.PodSpec) {
		spec.HostNetwork = hostNetwork
		spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: name}}}
	})
}

func guaranteed(cpus string) *v1.Pod {
	return st.MakePod().Res(map[v1.ResourceName]string{v1.ResourceCPU: cpus, v1.ResourceMemory: "1Gi"}).Obj()
}

func TestWhatAKubeletRejectsEvenWhenEmpty(t *testing.T) {
	bestEffort := podWith(func(*v1.PodSpec) {})
	critical := st.MakePod().Priority(2_000_000_000).Obj()
	confined := podWith(func(spec *v1.PodSpec) {
		spec.Containers[0].SecurityContext = &v1.SecurityContext{AppArmorProfile: &v1.AppArmorProfile{Type: v1.AppArmorProfileTypeRuntimeDefault}}
	})
	annotated := st.MakePod().Annotation(v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+"app", "runtime/default").Obj()
	podLevel := podWith(func(spec *v1.PodSpec) {
		spec.Resources = &v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}}
	})
	memoryPressure := withCondition(v1.NodeMemoryPressure, v1.ConditionTrue, "")
	diskPressure := withCondition(v1.NodeDiskPressure, v1.ConditionTrue, "")
	onWindows := func(node *v1.Node) { node.Status.NodeInfo.OperatingSystem = "windows" }
	noUnsafeSysctls := admission.Settings{AllowedUnsafeSysctls: []string{}}

	for _, test := range []struct {
		name     string
		pod      *v1.Pod
		node     func(*v1.Node)
		settings admission.Settings
		want     string
	}{
		{name: "a healthy node", pod: bestEffort},
		{name: "BestEffort under memory pressure", pod: bestEffort, node: memoryPressure, want: "Evicted"},
		{name: "Guaranteed under memory pressure", pod: guaranteed("1"), node: memoryPressure},
		{name: "Guaranteed under disk pressure", pod: guaranteed("1"), node: diskPressure, want: "Evicted"},
		{name: "critical under disk pressure", pod: critical, node: diskPressure},
		{name: "critical during a shutdown", pod: critical, node: withCondition(v1.NodeReady, v1.ConditionFalse, "node is shutting down"), want: "NodeShutdown"},
		{name: "a safe sysctl", pod: podWithSysctl("net.ipv4.tcp_syncookies", false), settings: noUnsafeSysctls},
		{name: "a safe sysctl on the host's network", pod: podWithSysctl("net.ipv4.tcp_syncookies", true), want: "SysctlForbidden"},
		{name: "an unsafe sysctl", pod: podWithSysctl("net.core.somaxconn", false), settings: noUnsafeSysctls, want: "SysctlForbidden"},
		{name: "an unsafe sysctl that is allowed", pod: podWithSysctl("net.core.somaxconn", false), settings: admission.Settings{AllowedUnsafeSysctls: []string{"net.core.*"}}},
		{
			name:     "a sysctl that is safe only on a newer kernel",
			pod:      podWithSysctl("net.ipv4.tcp_rmem", false),
			node:     func(node *v1.Node) { node.Status.NodeInfo.KernelVersion = "4.14.0" },
			settings: noUnsafeSysctls,
			want:     "SysctlForbidden",
		},
		{name: "AppArmor that is unknown", pod: confined},
		{name: "AppArmor that is off", pod: confined, settings: admission.Settings{AppArmor: new(false)}, want: "AppArmor"},
		{name: "AppArmor by annotation", pod: annotated, settings: admission.Settings{AppArmor: new(false)}, want: "AppArmor"},
		{name: "half a core", pod: guaranteed("3"), settings: admission.Settings{CPUGroup: 2}, want: "SMTAlignmentError"},
		{name: "whole cores", pod: guaranteed("4"), settings: admission.Settings{CPUGroup: 2}},
		{name: "the label of another OS", pod: st.MakePod().Label(v1.LabelOSStable, "linux").Obj(), node: onWindows, want: "PodOSSelectorNodeLabelDoesNotMatch"},
		{name: "pod-level resources on Windows", pod: podLevel, node: onWindows, want: "PodLevelResourcesNotSupported"},
		{name: "a label that the node lacks", pod: st.MakePod().NodeSelector(map[string]string{"gpu": "yes"}).Obj(), want: "NodeAffinity"},
		{
			name: "a NoExecute taint",
			pod:  bestEffort,
			node: func(node *v1.Node) { node.Spec.Taints = []v1.Taint{{Key: "repair", Effect: v1.TaintEffectNoExecute}} },
			want: "TaintToleration",
		},
	} {
		node := &v1.Node{}
		if test.node != nil {
			test.node(node)
		}
		got := ""
		if rejection := admission.NewKubelet(node, test.settings).Check(admission.NeedsOf(test.pod)); rejection != nil {
			got = rejection.Reason
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAKubeletBefore137CountsAResizeContainerByContainer(t *testing.T) {
	cpu := func(amount string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
	}
	// The resize moves 200m from one container to the other, and has not been carried out.
	pod := &v1.Pod{}
	for name, sizes := range map[string][2]string{"a": {"100m", "300m"}, "b": {"300m", "100m"}} {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: cpu(sizes[0])}})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, v1.ContainerStatus{
			Name:               name,
			AllocatedResources: cpu(sizes[1]),
			Resources:          &v1.ResourceRequirements{Requests: cpu(sizes[1])},
		})
	}
	for version, want := range map[string]int64{"v1.36.0": 600, "v1.37.0": 400} {
		node := &v1.Node{}
		node.Status.NodeInfo.KubeletVersion = version
		books := admission.NewNode(node, false)
		if got := books.Cost(admission.NewPod(pod), v1.ResourceCPU); got != want {
			t.Errorf("%s: the pod costs %dm, want %dm", version, got, want)
		}
	}
}
