package admission

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualAnnotation is how KWOK marks the nodes that it plays.
const VirtualAnnotation = "kwok.x-k8s.io/node"

// IsVirtual reports whether something other than a stock kubelet stands behind
// a node. Its provider decides what runs there, so we have no opinion.
func IsVirtual(node *v1.Node) bool {
	return isVirtualKubelet(node) || isPlayedByKWOK(node) || isFargate(node)
}

func isVirtualKubelet(node *v1.Node) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Key == "virtual-kubelet.io/provider" {
			return true
		}
	}
	return node.Labels["type"] == "virtual-kubelet" ||
		node.Labels["liqo.io/type"] == "virtual-node" ||
		metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/virtual-kubelet") ||
		strings.Contains(node.Status.NodeInfo.KubeletVersion, "-vk")
}

// isPlayedByKWOK is false once a real kubelet has taken the node over, and reports its runtime.
func isPlayedByKWOK(node *v1.Node) bool {
	info := &node.Status.NodeInfo
	if info.KubeletVersion == "fake" || strings.HasPrefix(info.KubeletVersion, "kwok") {
		return true
	}
	marked := metav1.HasAnnotation(node.ObjectMeta, VirtualAnnotation) || node.Labels["type"] == "kwok"
	return marked && !strings.Contains(info.ContainerRuntimeVersion, "://")
}

// isFargate is true of a node that is made for one pod, and runs no DaemonSet.
func isFargate(node *v1.Node) bool {
	return node.Labels["eks.amazonaws.com/compute-type"] == "fargate"
}
