package trace

import (
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
)

var (
	virtualVersion = regexp.MustCompile(`-vk|^kwok|^fake$`)
	realRuntime    = regexp.MustCompile(`^[\w-]+://`)
)

// HasNoKubelet reports whether a virtual kubelet or KWOK plays the node. Neither runs admission.
func HasNoKubelet(node *v1.Node) bool {
	_, marked := node.Annotations["kwok.x-k8s.io/node"]
	_, hasRole := node.Labels["node-role.kubernetes.io/virtual-kubelet"]
	kind := node.Labels["type"]
	switch {
	case hasRole, kind == "virtual-kubelet", node.Labels["liqo.io/type"] == "virtual-node", virtualVersion.MatchString(node.Status.NodeInfo.KubeletVersion):
		return true
	case marked, kind == "kwok":
		return !realRuntime.MatchString(node.Status.NodeInfo.ContainerRuntimeVersion)
	default:
		return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == "virtual-kubelet.io/provider" })
	}
}
