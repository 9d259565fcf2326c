// Package podtemplate predicts the pod that the API server will store for a
// template: with defaults, LimitRange requests, priority and overhead.
//
// Mutating webhooks are beyond prediction. Callers that can see a pod made from
// the same template should prefer that.
package podtemplate

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// Resolver holds the objects that API admission consults.
type Resolver struct {
	LimitRanges     corelisters.LimitRangeLister
	PriorityClasses schedulinglisters.PriorityClassLister
	RuntimeClasses  nodelisters.RuntimeClassLister
}

// Resolve returns the pod for a template. It fails if the API server would
// refuse that pod for naming a class that does not exist.
func (r Resolver) Resolve(namespace string, template *v1.PodTemplateSpec) (*v1.Pod, error) {
	pod := &v1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: *template.Spec.DeepCopy()}
	pod.Namespace = namespace
	corev1.SetObjectDefaults_Pod(pod)
	for _, step := range []func(*v1.Pod) error{r.setRequests, r.setPriority, r.setRuntimeClass} {
		if err := step(pod); err != nil {
			return nil, err
		}
	}
	return pod, nil
}

func (r Resolver) setRequests(pod *v1.Pod) error {
	limitRanges, err := r.LimitRanges.LimitRanges(pod.Namespace).List(labels.Everything())
	if err != nil {
		return err
	}
	var internal core.Pod
	if err := corev1.Convert_v1_Pod_To_core_Pod(pod, &internal, nil); err != nil {
		return err
	}
	for _, limitRange := range limitRanges {
		if err := limitranger.PodMutateLimitFunc(limitRange, &internal); err != nil {
			return fmt.Errorf("LimitRange %s: %w", limitRange.Name, err)
		}
	}
	podutil.DefaultPodLevelResources(&internal)
	return corev1.Convert_core_Pod_To_v1_Pod(&internal, pod, nil)
}

func (r Resolver) setPriority(pod *v1.Pod) error {
	if name := pod.Spec.PriorityClassName; name != "" {
		class, err := r.PriorityClasses.Get(name)
		if err != nil {
			return err
		}
		pod.Spec.Priority = new(class.Value)
		return nil
	}
	classes, err := r.PriorityClasses.List(labels.Everything())
	if err != nil {
		return err
	}
	pod.Spec.Priority = nil
	for _, class := range classes {
		// A race can leave several defaults. The API server takes the lowest.
		if class.GlobalDefault && (pod.Spec.Priority == nil || class.Value < *pod.Spec.Priority) {
			pod.Spec.Priority = new(class.Value)
		}
	}
	return nil
}

func (r Resolver) setRuntimeClass(pod *v1.Pod) error {
	if pod.Spec.RuntimeClassName == nil {
		return nil
	}
	class, err := r.RuntimeClasses.Get(*pod.Spec.RuntimeClassName)
	if err != nil {
		return err
	}
	if class.Overhead != nil {
		pod.Spec.Overhead = class.Overhead.PodFixed.DeepCopy()
	}
	if class.Scheduling != nil {
		selector := map[string]string{}
		maps.Copy(selector, class.Scheduling.NodeSelector)
		maps.Copy(selector, pod.Spec.NodeSelector)
		pod.Spec.NodeSelector = selector
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, class.Scheduling.Tolerations...)
	}
	return nil
}
