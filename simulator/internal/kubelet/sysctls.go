package kubelet

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"
	"k8s.io/kubernetes/pkg/util/kernel"
)

// safeSysctls lists the safe sysctls, and the kernel version that each needs. Upstream's own function reads the
// host's kernel.
var safeSysctls = []struct {
	name, kernel string
	sinceMinor   uint
}{
	{"kernel.shm_rmid_forced", "0.0", 0},
	{"net.ipv4.ip_local_port_range", "0.0", 0},
	{"net.ipv4.ip_unprivileged_port_start", "0.0", 0},
	{"net.ipv4.ping_group_range", "0.0", 0},
	{"net.ipv4.tcp_syncookies", "0.0", 0},
	{"net.ipv4.ip_local_reserved_ports", kernel.IPLocalReservedPortsNamespacedKernelVersion, 0},
	{"net.ipv4.tcp_fin_timeout", kernel.TCPFinTimeoutNamespacedKernelVersion, 0},
	{"net.ipv4.tcp_keepalive_intvl", kernel.TCPKeepAliveIntervalNamespacedKernelVersion, 0},
	{"net.ipv4.tcp_keepalive_probes", kernel.TCPKeepAliveProbesNamespacedKernelVersion, 0},
	{"net.ipv4.tcp_keepalive_time", kernel.TCPKeepAliveTimeNamespacedKernelVersion, 0},
	{"net.ipv4.tcp_rmem", kernel.TCPReceiveMemoryNamespacedKernelVersion, 32},
	{"net.ipv4.tcp_wmem", kernel.TCPTransmitMemoryNamespacedKernelVersion, 32},
	{"net.ipv4.tcp_notsent_lowat", kernel.TCPNotSentLowatNamespacedKernelVersion, 37},
	{"net.ipv4.tcp_slow_start_after_idle", kernel.TCPSlowStartAfterIdleNamespacedKernelVersion, 37},
}

func (k *kubelet) sysctls(attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	if context := attrs.Pod.Spec.SecurityContext; context == nil || len(context.Sysctls) == 0 {
		return admit()
	}
	allowed := slices.Clone(k.behaviour.AllowedUnsafeSysctls)
	running, unknownKernel := version.ParseGeneric(k.node.Status.NodeInfo.KernelVersion)
	for _, safe := range safeSysctls {
		if k.os() == string(v1.Linux) && uint(k.minor()) >= safe.sinceMinor && (unknownKernel != nil || running.AtLeast(version.MustParseGeneric(safe.kernel))) {
			allowed = append(allowed, safe.name)
		}
	}
	allowlist, err := sysctl.NewAllowlist(allowed)
	if err != nil {
		k.engine.Fail(err)
		return lifecycle.PodAdmitResult{}
	}
	return allowlist.Admit(k.ctx, attrs)
}
