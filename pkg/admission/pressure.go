package admission

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonEvicted = "Evicted"

var pressureRule = Rule{
	Reason:    reasonEvicted,
	Handler:   "eviction.Manager",
	Pattern:   `node had condition:\s*\[[^\]]*\]`,
	Cause:     causes.Pressure,
	Remedy:    "Free the node's disk, memory or process IDs.",
	KnownFrom: "the node's conditions",
	check:     checkPressure,
	blame:     blamePressure,
}

// checkPressure mirrors the eviction manager's Admit.
//
// A scheduler sees pressure only as taints, which every DaemonSet pod
// tolerates. The kubelet honours a toleration only for memory pressure alone.
func checkPressure(k *Kubelet, needs *Needs) *Rejection {
	if len(k.pressure) == 0 || needs.critical || isOnlyMemory(k.pressure) && !needs.fragile {
		return nil
	}
	return &Rejection{Reason: reasonEvicted, message: fmt.Sprintf("The node had condition: %v. ", k.pressure)}
}

func blamePressure(message string, _ *Needs) (Finding, Trait) {
	if strings.Contains(message, "["+string(v1.NodeMemoryPressure)+"]") {
		return Lack, Trait{Kind: TraitFragile}
	}
	return Lack, Trait{Kind: TraitEvictable}
}

func isOnlyMemory(pressure []v1.NodeConditionType) bool {
	return len(pressure) == 1 && pressure[0] == v1.NodeMemoryPressure
}

func pressureOf(node *v1.Node) (pressure []v1.NodeConditionType) {
	for _, kind := range []v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure} {
		if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == kind && c.Status == v1.ConditionTrue }) {
			pressure = append(pressure, kind)
		}
	}
	return pressure
}

func isFragile(pod *v1.Pod) bool {
	taint := v1.Taint{Key: v1.TaintNodeMemoryPressure, Effect: v1.TaintEffectNoSchedule}
	return v1qos.GetPodQOS(pod) == v1.PodQOSBestEffort && !tolerates(pod, &taint)
}

func tolerates(pod *v1.Pod, taint *v1.Taint) bool {
	// A stored pod has comparison operators only where they are enabled.
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, true)
}
