package placement

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/gpus"
)

// Package gpus describes these constants.
const (
	WholeGPU         = gpus.WholeGPU
	ResourceGPU      = gpus.ResourceGPU
	ResourceMilliGPU = gpus.ResourceMilliGPU
	AnnotationModels = gpus.AnnotationModels
	LabelModel       = gpus.LabelModel
)

type (
	// Request is what a pod asks for.
	Request = gpus.Request
	// Node is what a node has left, device by device.
	Node = gpus.Node
)

// RequestOf reads a pod.
func RequestOf(pod *v1.Pod) Request { return gpus.RequestOf(pod) }

// NodeOf returns a node's state. In a replay, its GPUs are each free or taken whole.
func NodeOf(info fwk.NodeInfo) *Node { return gpus.NodeOf(info) }
