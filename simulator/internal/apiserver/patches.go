package apiserver

// The leader's loop writes through a client. It cannot wait for simulated time,
// so each of its writes is stored at once.

import (
	"encoding/json"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// ServeJobs lets a client list, create and delete Jobs.
func (s *Server) ServeJobs(client *fake.Clientset) {
	client.AddReactor("list", "jobs", func(action clienttesting.Action) (bool, runtime.Object, error) {
		list := &batchv1.JobList{}
		for _, job := range s.Jobs.List() {
			if job.Namespace == action.GetNamespace() {
				list.Items = append(list.Items, *job)
			}
		}
		return true, list, nil
	})
	client.AddReactor("create", "jobs", func(action clienttesting.Action) (bool, runtime.Object, error) {
		job := action.(clienttesting.CreateAction).GetObject().(*batchv1.Job)
		if s.Jobs.Get(engine.KeyOf(job)) != nil {
			return true, nil, apierrors.NewAlreadyExists(batchv1.Resource("jobs"), job.Name)
		}
		batchdefaults.SetObjectDefaults_Job(job)
		put(s, &s.Jobs, job)
		return true, job, nil
	})
	client.AddReactor("delete", "jobs", func(action clienttesting.Action) (bool, runtime.Object, error) {
		s.Jobs.Remove(types.NamespacedName{Namespace: action.GetNamespace(), Name: action.(clienttesting.DeleteAction).GetName()})
		return true, nil, nil
	})
}

// ServePodWrites lets a client bind pods, and patch their statuses and scheduling gates.
func (s *Server) ServePodWrites(client *fake.Clientset) {
	client.AddReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		binding := action.(clienttesting.CreateAction).GetObject().(*v1.Binding)
		return true, binding, s.Bind(engine.KeyOf(binding), binding.UID, binding.Target.Name)
	})
	client.AddReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		patch := action.(clienttesting.PatchAction)
		key := types.NamespacedName{Namespace: patch.GetNamespace(), Name: patch.GetName()}
		return true, &v1.Pod{}, s.patchPod(key, patch.GetPatch())
	})
}

func (s *Server) patchPod(key types.NamespacedName, patch []byte) error {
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
	changed.Spec.SchedulingGates, changed.Status = slices.Clip(patched.Spec.SchedulingGates), patched.Status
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
