package admission

import (
	"runtime"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

func TestEverySysctlThatUpstreamCallsSafeIsListed(t *testing.T) {
	safe := sysctl.SafeSysctlAllowlist(t.Context())
	if runtime.GOOS != "linux" {
		t.Skip("upstream lists none off Linux")
	}
	for _, name := range safe {
		if _, listed := safeSysctls[name]; !listed {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestHasFix(t *testing.T) {
	for kubelet, want := range map[string]bool{"v1.36.8": false, "v1.36.9-gke.1": true, "v1.37.3": false, "v1.37.4": true, "v1.38.0": true, "v1.35.12": false} {
		if got := HasFix(kubelet, []string{"v1.36.9", "1.37.4"}); got != want || HasFix(kubelet, nil) {
			t.Errorf("%s: got %v", kubelet, got)
		}
	}
}

func rejectedPod(reason, message string) *v1.Pod {
	pod := st.MakePod().UID("uid").Req(map[v1.ResourceName]string{"example.com/gpu": "1"}).Obj()
	pod.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net/core/somaxconn"}}, AppArmorProfile: &v1.AppArmorProfile{Type: "Localhost"}}
	pod.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: reason, Message: RejectionPrefix + message}
	return pod
}

func TestAFailureBlamesNoMoreThanItsWordsProve(t *testing.T) {
	for _, test := range []struct {
		reason, message string
		shows           Finding
		kind            TraitKind
	}{
		{"SysctlForbidden", `forbidden sysctl: "net.core.somaxconn" not allowlisted`, Lack, TraitSysctl},
		{"SysctlForbidden", `forbidden sysctl: "net.core.somaxconn" not allowed with host Net enabled`, OwnFault, 0},
		{"SysctlForbidden", `forbidden sysctl: "kernel.msgmax" not allowlisted`, OwnFault, 0},
		{"AppArmor", "Cannot enforce AppArmor: AppArmor is not enabled on the host", Lack, TraitAppArmor},
		{"AppArmor", "Cannot enforce AppArmor: invalid empty AppArmor profile name", OwnFault, 0},
		{"Evicted", "The node had condition: [MemoryPressure]. ", Lack, TraitFragile},
		{"Evicted", "The node had condition: [MemoryPressure DiskPressure]. ", Lack, TraitEvictable},
		{"UnexpectedAdmissionError", "Allocate failed due to cannot allocate unregistered device example.com/gpu, which is unexpected", Lack, TraitDevice},
		{"UnexpectedAdmissionError", "Allocate failed due to requested number of devices unavailable for example.com/gpu. Requested: 1, Available: 0, which is unexpected", Usage, TraitAligned},
		{"UnexpectedAdmissionError", "Allocate failed due to rpc error: code = Unknown", Lack, TraitAligned},
		{"UnexpectedAdmissionError", "Unexpected error while attempting to recover from admission failure: preemption", Crowding, TraitController},
		{"TopologyAffinityError", "Resources cannot be allocated with Topology locality", Crowding, TraitAligned},
		{"PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS", Staleness, TraitController},
		{"SomethingNew", "", Lack, TraitController},
	} {
		if f := FailureOf(rejectedPod(test.reason, test.message)); f.Shows != test.shows || f.Shows != OwnFault && f.Trait.Kind != test.kind {
			t.Errorf("%s: got %d and %+v", test.message, f.Shows, f.Trait)
		}
	}
}

func FuzzFailureOf(f *testing.F) {
	f.Add("OutOfcpu", "Node didn't have enough resource: cpu, requested: 2500, used: 99999999999999999999, capacity: 7910")
	f.Add("UnexpectedAdmissionError", "requested number of devices unavailable for example.com/gpu. Requested: 1, Available: 0")
	node := NewNode(st.MakeNode().Capacity(map[v1.ResourceName]string{"cpu": "4", "example.com/gpu": "2"}).Obj(), false)
	f.Fuzz(func(t *testing.T, reason, message string) {
		pod := rejectedPod(reason, message)
		failure := FailureOf(pod)
		switch {
		case failure.Shows == Usage && failure.UsedOf(&node) > node.Allocatable(failure.Resource):
			t.Errorf("more is used than there is: %+v", failure)
		case failure.Shows > Usage && !NeedsOf(pod).Has(failure.Trait):
			t.Errorf("the pod lacks the trait that is blamed: %+v", failure)
		}
	})
}
