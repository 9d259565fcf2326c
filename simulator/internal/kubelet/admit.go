package kubelet

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/kubelet/preemption"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// safeSysctls is what upstream allows on Linux from 4.15. Its own function reads the host's kernel.
var safeSysctls = []string{
	"kernel.shm_rmid_forced",
	"net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl",
	"net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_notsent_lowat",
	"net.ipv4.tcp_rmem", "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

// admit runs upstream's handlers in the kubelet's order. A critical pod may preempt others.
func (k *kubelet) admit(pod *v1.Pod, others []*v1.Pod, operation lifecycle.Operation) lifecycle.PodAdmitResult {
	victims := func() []*v1.Pod { return k.victimOrder(k.allocatedPods(pod.UID)) }
	critical := preemption.NewCriticalPodAdmissionHandler(victims, k.kill, &record.FakeRecorder{})
	return k.runHandlers(&lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: operation}, critical)
}

func (k *kubelet) dryRun(pod *v1.Pod) lifecycle.PodAdmitResult {
	attrs := &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: k.allocatedPods(pod.UID), Operation: lifecycle.AddOperation}
	return k.runHandlers(attrs, lifecycle.NewAdmissionFailureHandlerStub())
}

func (k *kubelet) runHandlers(attrs *lifecycle.PodAdmitAttributes, onFailure lifecycle.AdmissionFailureHandler) lifecycle.PodAdmitResult {
	if context := attrs.Pod.Spec.SecurityContext; context != nil && len(context.Sysctls) > 0 {
		allowlist, err := sysctl.NewAllowlist(slices.Concat(safeSysctls, k.behaviour.AllowedUnsafeSysctls))
		if err != nil {
			k.engine.Fail(err)
			return lifecycle.PodAdmitResult{}
		}
		if verdict := allowlist.Admit(k.ctx, attrs); !verdict.Admit {
			return verdict
		}
	}
	attrs.Pod = asSeenFromHost(attrs.Pod, cmp.Or(k.node.Labels[v1.LabelOSStable], string(v1.Linux)), runtime.GOOS)
	// The handler writes the host's OS into the labels of the node that it is
	// given, and checks the pod against that. So it gets a stand-in, and the
	// real node through the hook that follows those checks.
	standIn := func(_ context.Context, cached bool) (*v1.Node, error) {
		if !cached {
			return k.node, nil
		}
		return &v1.Node{Status: k.node.Status}, nil
	}
	restore := func(info *framework.NodeInfo, _ *lifecycle.PodAdmitAttributes) error {
		info.SetNode(k.node)
		return nil
	}
	return lifecycle.NewPredicateAdmitHandler(standIn, inFixedOrder{onFailure}, restore).Admit(k.ctx, attrs)
}

// asSeenFromHost restates a pod's OS so that upstream, which compares it with
// the host's, gives the verdict of the node's.
func asSeenFromHost(pod *v1.Pod, nodeOS, hostOS string) *v1.Pod {
	restate := func(os string) string {
		if os == nodeOS {
			return hostOS
		}
		return "not-" + hostOS
	}
	seen := *pod
	if pod.Spec.OS != nil {
		seen.Spec.OS = &v1.PodOS{Name: v1.OSName(restate(string(pod.Spec.OS.Name)))}
	}
	if os, ok := pod.Labels[v1.LabelOSStable]; ok {
		seen.Labels = maps.Clone(pod.Labels)
		seen.Labels[v1.LabelOSStable] = restate(os)
	}
	return &seen
}

// inFixedOrder sorts the shortages of extended resources, which upstream lists
// in map order, so that one seed always reports the same one.
type inFixedOrder struct {
	lifecycle.AdmissionFailureHandler
}

var coreShortage = regexp.MustCompile(`^Insufficient (pods|cpu|memory|ephemeral-storage)$`)

func (h inFixedOrder) HandleAdmissionFailure(ctx context.Context, pod *v1.Pod, reasons []lifecycle.PredicateFailureReason, operation lifecycle.Operation) ([]lifecycle.PredicateFailureReason, error) {
	isScalar := func(r lifecycle.PredicateFailureReason) bool {
		return strings.HasPrefix(r.GetReason(), "Insufficient ") && !coreShortage.MatchString(r.GetReason())
	}
	if first := slices.IndexFunc(reasons, isScalar); first >= 0 {
		end := first
		for end < len(reasons) && isScalar(reasons[end]) {
			end++
		}
		slices.SortFunc(reasons[first:end], func(a, b lifecycle.PredicateFailureReason) int {
			return cmp.Compare(a.GetReason(), b.GetReason())
		})
	}
	return h.AdmissionFailureHandler.HandleAdmissionFailure(ctx, pod, reasons, operation)
}
