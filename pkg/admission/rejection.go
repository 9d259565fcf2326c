package admission

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
)

// Rejection is what a kubelet says of a pod that it does not admit.
type Rejection struct {
	// Reason is the pod's status.reason, such as OutOfcpu or NodePorts.
	Reason string
	// Resource and the amounts are set for an OutOf reason. CPU is in
	// millicores and memory in bytes. Capacity means allocatable.
	Resource                  v1.ResourceName
	Requested, Used, Capacity int64

	key  resourceKey
	port hostPort
	// message is set for every reason but those of room.
	message string
}

// Message returns the kubelet's own words.
func (r *Rejection) Message() string {
	switch {
	case r.message != "":
		return r.message
	case r.Resource == "":
		return portsMessage
	default:
		return fmt.Sprintf("Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
			r.Resource, r.Requested, r.Used, r.Capacity)
	}
}
