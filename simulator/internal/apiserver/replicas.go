package apiserver

// The replicas of one template share one admitted spec, which halves a large run's memory.

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// SpecID identifies a pod spec by its place in memory. Pods with one SpecID have equal specs, but for the node's name.
type SpecID *v1.Container

// IDOf returns a spec's identity, which stays the same when its pod is bound or its status changes.
func IDOf(spec *v1.PodSpec) SpecID {
	if len(spec.Containers) == 0 {
		return nil
	}
	return &spec.Containers[0]
}

// SubmitReplica is SubmitPod for a pod that shares its memory with a ReplicaSet's template.
func (s *Server) SubmitReplica(pod *v1.Pod, done func(error)) {
	template := IDOf(&pod.Spec)
	if first := s.replicas[template]; first != nil && first.OwnerReferences[0].UID == pod.OwnerReferences[0].UID {
		*pod = *first
		pod.Name = ""
		pod.UID = ""
		pod.CreationTimestamp = metav1.Time{}
		s.generateName(pod)
		s.createUnbound(pod, done)
		return
	}
	*pod = *pod.DeepCopy()
	// In these cases two replicas can come out of admission differently, so neither can be a copy of the other.
	varies := s.Plain || len(s.Mutators) > 0 || pod.Spec.NodeName != "" || slices.ContainsFunc(pod.Spec.Volumes, IsClaim) ||
		concernsPartitioning(pod) || len(s.quotas.byNamespace[pod.Namespace]) > 0
	s.SubmitPod(pod, func(err error) {
		if err == nil && !varies && !marks.IsParked(pod) {
			s.replicas[template] = pod
		}
		done(err)
	})
}

func forgetReplicasOnChange[T engine.Stored](s *Server, table *engine.Table[T]) {
	table.Observe(func(engine.Change[T]) { clear(s.replicas) })
}

// CostsItsSpec reports whether a pod is sure to count for exactly the requests in its spec, whatever its status says.
func CostsItsSpec(pod *v1.Pod) bool {
	spec := &pod.Spec
	status := &pod.Status
	if len(spec.Overhead) > 0 || spec.Resources != nil || len(status.ContainerStatuses) == 0 && (status.Resources != nil || status.AllocatedResources != nil) {
		return false
	}
	return reportsItsSpec(spec.Containers, status.ContainerStatuses) && reportsItsSpec(spec.InitContainers, status.InitContainerStatuses)
}

// reportsItsSpec reports whether each status shows its container's own resources. Comparing pointers is enough,
// because a simulated kubelet's status points into the spec that it has actuated.
func reportsItsSpec(containers []v1.Container, statuses []v1.ContainerStatus) bool {
	for i := range statuses {
		if i >= len(containers) || statuses[i].Resources != &containers[i].Resources {
			return false
		}
	}
	return true
}
