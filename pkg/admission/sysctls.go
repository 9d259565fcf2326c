package admission

import (
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonSysctl = "SysctlForbidden"

var sysctlRule = Rule{
	Reason:    reasonSysctl,
	Handler:   "sysctl.patternAllowlist",
	Pattern:   `forbidden sysctl:\s*\S+ not \w+(?: with host \w+ enabled)?`,
	Cause:     causes.Sysctl,
	Remedy:    "Add the sysctl to the kubelet's allowedUnsafeSysctls and select those nodes, or take it out of the pod.",
	KnownFrom: "the node's OS and versions, your settings, or a trial pod",
	check:     checkSysctls,
	blame:     blameSysctl,
}

var sysctlPattern = regexp.MustCompile(`^forbidden sysctl: "([^"]+)" not allowlisted`)

// safeSince is the first kubelet and the first kernel that allow a sysctl unasked.
type safeSince struct{ kubelet, kernel *version.Version }

// safeSysctls is upstream's list, whose own function reads the host's kernel.
var safeSysctls = map[string]safeSince{
	"kernel.shm_rmid_forced":              {},
	"net.ipv4.ip_local_port_range":        {},
	"net.ipv4.ip_unprivileged_port_start": {},
	"net.ipv4.ping_group_range":           {},
	"net.ipv4.tcp_syncookies":             {},
	"net.ipv4.ip_local_reserved_ports":    {kernel: version.MajorMinor(3, 16)},
	"net.ipv4.tcp_keepalive_intvl":        {kernel: version.MajorMinor(4, 5)},
	"net.ipv4.tcp_keepalive_probes":       {kernel: version.MajorMinor(4, 5)},
	"net.ipv4.tcp_keepalive_time":         {kernel: version.MajorMinor(4, 5)},
	"net.ipv4.tcp_fin_timeout":            {kernel: version.MajorMinor(4, 6)},
	"net.ipv4.tcp_rmem":                   {kubelet: version.MajorMinor(1, 32), kernel: version.MajorMinor(4, 15)},
	"net.ipv4.tcp_wmem":                   {kubelet: version.MajorMinor(1, 32), kernel: version.MajorMinor(4, 15)},
	"net.ipv4.tcp_notsent_lowat":          {kubelet: version.MajorMinor(1, 37), kernel: version.MajorMinor(4, 6)},
	"net.ipv4.tcp_slow_start_after_idle":  {kubelet: version.MajorMinor(1, 37), kernel: version.MajorMinor(4, 15)},
}

// checkSysctls mirrors the sysctl allowlist's Admit. No pod is exempt.
func checkSysctls(k *Kubelet, needs *Needs) *Rejection {
	for _, trait := range needs.capabilities {
		if trait.Kind != TraitSysctl {
			continue
		}
		namespace, _, _ := utilsysctl.GetNamespace(trait.Name)
		switch {
		case namespace == utilsysctl.UnknownNamespace || !k.mayAllow(trait.Name):
			return trait.Rejection()
		case sharesWithHost(&needs.pod.Spec, namespace):
			return &Rejection{
				Reason:  reasonSysctl,
				message: fmt.Sprintf("forbidden sysctl: %q not allowed with host %s enabled", trait.Name, namespace),
			}
		}
	}
	return nil
}

func blameSysctl(message string, _ *Needs) (Finding, Trait) {
	if match := sysctlPattern.FindStringSubmatch(message); match != nil {
		return Lack, Trait{Kind: TraitSysctl, Name: match[1]}
	}
	return OwnFault, Trait{}
}

// mayAllow reports whether the kubelet allows the sysctl, or might.
func (k *Kubelet) mayAllow(name string) bool {
	if k.isSafe(name) || k.AllowedUnsafeSysctls == nil {
		return true
	}
	for _, pattern := range k.AllowedUnsafeSysctls {
		prefix, wild := strings.CutSuffix(utilsysctl.NormalizeName(pattern), "*")
		if name == prefix || wild && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func (k *Kubelet) isSafe(name string) bool {
	since, listed := safeSysctls[name]
	return listed && k.isLinux() && (since.kubelet == nil || k.version.AtLeast(since.kubelet)) &&
		(since.kernel == nil || k.kernel.AtLeast(since.kernel))
}

// kernelOf takes a kernel that gives no version to be recent.
func kernelOf(node *v1.Node) *version.Version {
	if v, err := version.ParseGeneric(node.Status.NodeInfo.KernelVersion); err == nil {
		return v
	}
	return version.MajorMinor(6, 0)
}

func sharesWithHost(spec *v1.PodSpec, namespace utilsysctl.Namespace) bool {
	return namespace == utilsysctl.NetNamespace && spec.HostNetwork ||
		namespace == utilsysctl.IPCNamespace && spec.HostIPC ||
		namespace == utilsysctl.UserNamespace && ptr.Deref(spec.HostUsers, true)
}

func sysctlsOf(pod *v1.Pod) (traits []Trait) {
	if context := pod.Spec.SecurityContext; context != nil {
		for _, sysctl := range context.Sysctls {
			traits = append(traits, Trait{Kind: TraitSysctl, Name: utilsysctl.NormalizeName(sysctl.Name)})
		}
	}
	return traits
}
