package apiserver

import (
	"encoding/json"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// PatchPod applies a strategic merge patch to a pod's status and scheduling gates.
func (s *Server) PatchPod(key types.NamespacedName, patch []byte) error {
	pod := s.Pods.Get(key)
	if pod == nil {
		return apierrors.NewNotFound(v1.Resource("pods"), key.Name)
	}
	patchable := v1.Pod{Spec: v1.PodSpec{SchedulingGates: pod.Spec.SchedulingGates}, Status: pod.Status}
	patched, err := merge(&patchable, patch)
	if err != nil {
		return err
	}
	if patched.ResourceVersion != "" && patched.ResourceVersion != pod.ResourceVersion {
		return apierrors.NewConflict(v1.Resource("pods"), key.Name, errors.New("the object has been modified"))
	}
	changed := *pod
	changed.Spec.SchedulingGates = slices.Clip(patched.Spec.SchedulingGates)
	changed.Status = patched.Status
	put(s, &s.Pods, &changed)
	return nil
}

// PatchStatus applies a strategic merge patch of a pod to its status.
func PatchStatus(status *v1.PodStatus, patch []byte) error {
	patched, err := merge(&v1.Pod{Status: *status}, patch)
	if err == nil {
		*status = patched.Status
	}
	return err
}

func merge(pod *v1.Pod, patch []byte) (*v1.Pod, error) {
	original, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, v1.Pod{})
	if err != nil {
		return nil, err
	}
	patched := &v1.Pod{}
	return patched, json.Unmarshal(merged, patched)
}
