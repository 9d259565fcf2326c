// Package admission answers one question: would this kubelet admit this pod?
//
// The kubelet runs the scheduler's own fit function, so the arithmetic here is
// not new. The inputs are. A neighbour is counted at the cost the kubelet will
// settle on, pods in flight may arrive in any order, and host ports come from
// the pods that hold them.
//
// Node answers for room, Topology for NUMA zones, and Kubelet for the rest of
// the kubelet's chain. Failure reads what a rejection shows.
//
// The package is pure: it has no clock, no client and no state.
package admission
