package apiserver

// OpenShift's workload partitioning confines platform pods to reserved CPUs. It
// is on in a cluster whose nodes all list managementCores.

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

const managementCores v1.ResourceName = "management.workload.openshift.io/cores"

const (
	managementTarget = "target.workload.openshift.io/management"
	workloadsAllowed = "workload.openshift.io/allowed"
)

// partition turns an annotated pod's CPU into managementCores, counted in millicores.
func (s *Server) partition(pod *v1.Pod) error {
	annotated := metav1.HasAnnotation(pod.ObjectMeta, managementTarget)
	containers := podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers)
	if !annotated {
		for container := range containers {
			if _, asks := container.Resources.Requests[managementCores]; asks && s.isPartitioned() {
				return fmt.Errorf("%w: container %s asks for %s, and the pod lacks the annotation %s", ErrRefused, container.Name, managementCores, managementTarget)
			}
		}
		return nil
	}
	// A namespace that the trace leaves out is taken to allow it.
	namespace := s.Namespaces.Get(types.NamespacedName{Name: pod.Namespace})
	if namespace != nil && namespace.Annotations[workloadsAllowed] != "management" || !s.isPartitioned() || v1qos.ComputePodQOS(pod) == v1.PodQOSGuaranteed {
		return nil
	}
	for container := range containers {
		resources := &container.Resources
		if cpu, asks := resources.Requests[v1.ResourceCPU]; asks {
			cores := *resource.NewQuantity(cpu.MilliValue(), resource.DecimalSI)
			if resources.Limits == nil {
				resources.Limits = v1.ResourceList{}
			}
			resources.Requests[managementCores] = cores
			resources.Limits[managementCores] = cores
			delete(resources.Requests, v1.ResourceCPU)
			delete(resources.Limits, v1.ResourceCPU)
		}
	}
	return nil
}

func concernsPartitioning(pod *v1.Pod) bool {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if _, asks := container.Resources.Requests[managementCores]; asks {
			return true
		}
	}
	return metav1.HasAnnotation(pod.ObjectMeta, managementTarget)
}

func (s *Server) isPartitioned() bool {
	nodes := s.Nodes.List()
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node *v1.Node) bool {
		_, listed := node.Status.Allocatable[managementCores]
		return !listed
	})
}
