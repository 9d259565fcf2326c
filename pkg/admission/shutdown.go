package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonShutdown = "NodeShutdown"

var shutdownRule = Rule{
	Reason:    reasonShutdown,
	Handler:   "nodeshutdown.Manager",
	Pattern:   `rejected as the node is shutting down|node is in progress of shutting down` + restOfLine,
	Cause:     causes.Shutdown,
	Remedy:    "If the pod tolerates every taint, remove that toleration.",
	KnownFrom: "the node's Ready condition",
	check:     checkShutdown,
	blame:     always(Lack, TraitAny),
}

// checkShutdown mirrors the shutdown manager's Admit, which spares no pod. A
// scheduler sees only the later not-ready taint, which many pods tolerate.
func checkShutdown(k *Kubelet, _ *Needs) *Rejection {
	if !k.shuttingDown {
		return nil
	}
	return &Rejection{Reason: reasonShutdown, message: "Pod was rejected as the node is shutting down."}
}

func isShuttingDown(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeReady && c.Status == v1.ConditionFalse && strings.Contains(c.Message, "node is shutting down")
	})
}
