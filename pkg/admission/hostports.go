package admission

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/preadmit/preadmit/internal/causes"
)

const portsMessage = "Predicate " + nodeports.Name + " failed: " + nodeports.ErrReason

// An older kubelet, and its scheduler, do not look at the ports of sidecars.
var sidecarPortsSince = version.MajorMinor(1, 33)

var hostPortRule = Rule{
	Reason:    nodeports.Name,
	Handler:   "lifecycle.predicateAdmitHandler",
	Pattern:   `predicate (?:nodeports|podfitshostports) failed` + restOfLine,
	Cause:     causes.HostPort,
	Remedy:    "Look for a static pod or another scheduler's pod with that port, or drop hostPort.",
	KnownFrom: "the node's pods",
	blame:     always(Lack, TraitHostPorts),
}

// checkHostPorts mirrors nodeports.Fits as the kubelet's predicate handler
// calls it.
//
// The scheduler's NodeInfo.UsedPorts is a set, not a count. When the loser of a
// race for a port is removed, the port is forgotten though the winner holds it.
// The kubelet derives ports from its pods each time, and so does Node.
func (n *Node) checkHostPorts(pod *Pod, expected []Arrival) *Rejection {
	for _, port := range pod.ports {
		if n.holds(port, expected) {
			return &Rejection{Reason: nodeports.Name, port: port}
		}
	}
	return nil
}

func (n *Node) portTaken(pod *Pod, expected []Arrival) bool {
	return slices.ContainsFunc(pod.ports, func(port hostPort) bool { return n.holds(port, expected) })
}

func (n *Node) holds(port hostPort, expected []Arrival) bool {
	conflicts := func(other hostPort) bool {
		return port.conflictsWith(other) && (!n.ignoresSidecarPorts || !port.ofSidecar && !other.ofSidecar)
	}
	return slices.ContainsFunc(n.ports, conflicts) ||
		slices.ContainsFunc(expected, func(arrival Arrival) bool { return slices.ContainsFunc(arrival.Pod.ports, conflicts) })
}

type hostPort struct {
	ip        string
	protocol  v1.Protocol
	number    int32
	ofSidecar bool
}

func hostPortsOf(pod *v1.Pod) []hostPort {
	var ports []hostPort
	for _, port := range schedutil.GetHostPorts(pod) {
		ports = append(ports, hostPort{
			ip:        cmp.Or(port.HostIP, fwk.DefaultBindAllHostIP),
			protocol:  cmp.Or(port.Protocol, v1.ProtocolTCP),
			number:    port.HostPort,
			ofSidecar: !slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool { return slices.Contains(c.Ports, port) }),
		})
	}
	return ports
}

func (p hostPort) conflictsWith(other hostPort) bool {
	return p.number == other.number && p.protocol == other.protocol &&
		(p.ip == other.ip || p.ip == fwk.DefaultBindAllHostIP || other.ip == fwk.DefaultBindAllHostIP)
}
