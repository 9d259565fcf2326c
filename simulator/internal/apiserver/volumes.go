package apiserver

import (
	"cmp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/trace"
)

// IsClaim reports whether a volume needs a PersistentVolumeClaim.
func IsClaim(volume v1.Volume) bool {
	return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
}

// resolveClaims takes out a pod's claims, for which the scheduler would wait for
// ever. What is left of each is the node affinity of its bound volume.
func (s *Server) resolveClaims(pod *v1.Pod) {
	claims := 0
	for _, volume := range pod.Spec.Volumes {
		if IsClaim(volume) {
			claims++
		}
		if volume.PersistentVolumeClaim != nil {
			require(pod, s.nodesOf(types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}))
		}
	}
	pod.Spec.ResourceClaims, pod.Spec.Volumes = nil, slices.DeleteFunc(pod.Spec.Volumes, IsClaim)
	if claims > 0 && !metav1.HasAnnotation(pod.ObjectMeta, trace.AnnotationVolumes) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, trace.AnnotationVolumes, strconv.Itoa(claims))
	}
}

func (s *Server) nodesOf(claimName types.NamespacedName) *v1.NodeSelector {
	claim := s.Claims.Get(claimName)
	if claim == nil {
		return nil
	}
	if volume := s.Volumes.Get(types.NamespacedName{Name: claim.Spec.VolumeName}); volume != nil && volume.Spec.NodeAffinity != nil {
		return volume.Spec.NodeAffinity.Required
	}
	return nil
}

// require adds to the pod's node affinity. Terms are alternatives, so each of
// the pod's is joined with each of the new ones.
func require(pod *v1.Pod, nodes *v1.NodeSelector) {
	if nodes == nil {
		return
	}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &v1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &v1.NodeAffinity{})
	required := &pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	both := &v1.NodeSelector{}
	for _, own := range cmp.Or(*required, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{}}}).NodeSelectorTerms {
		for _, added := range nodes.NodeSelectorTerms {
			both.NodeSelectorTerms = append(both.NodeSelectorTerms, v1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(own.MatchExpressions, added.MatchExpressions), MatchFields: slices.Concat(own.MatchFields, added.MatchFields),
			})
		}
	}
	*required = both
}
