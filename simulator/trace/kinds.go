package trace

import (
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/apps"
	_ "k8s.io/kubernetes/pkg/apis/apps/install" // defaults and conversions
	appsvalidation "k8s.io/kubernetes/pkg/apis/apps/validation"
	"k8s.io/kubernetes/pkg/apis/batch"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	batchvalidation "k8s.io/kubernetes/pkg/apis/batch/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/apis/node"
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	nodevalidation "k8s.io/kubernetes/pkg/apis/node/validation"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	schedulingvalidation "k8s.io/kubernetes/pkg/apis/scheduling/validation"

	"github.com/preadmit/preadmit/internal/strictjson"
)

// kind is one of the kinds that the simulator models.
type kind struct {
	version       schema.GroupVersion
	clusterScoped bool
	decode        func(json.RawMessage) (Object, []*strictjson.FieldError, error)
	// validate takes the internal version, as upstream's validation does.
	validate func(runtime.Object) field.ErrorList
}

var kinds = map[string]kind{
	"Node":                  {v1.SchemeGroupVersion, true, decodeAs[v1.Node], validator(corevalidation.ValidateNode)},
	"Namespace":             {v1.SchemeGroupVersion, true, decodeAs[v1.Namespace], validator(corevalidation.ValidateNamespace)},
	"LimitRange":            {v1.SchemeGroupVersion, false, decodeAs[v1.LimitRange], validator(corevalidation.ValidateLimitRange)},
	"Pod":                   {v1.SchemeGroupVersion, false, decodeAs[v1.Pod], validator(validatePod)},
	"Deployment":            {appsv1.SchemeGroupVersion, false, decodeAs[appsv1.Deployment], validator(validateDeployment)},
	"ReplicaSet":            {appsv1.SchemeGroupVersion, false, decodeAs[appsv1.ReplicaSet], validator(validateReplicaSet)},
	"DaemonSet":             {appsv1.SchemeGroupVersion, false, decodeAs[appsv1.DaemonSet], validator(validateDaemonSet)},
	"StatefulSet":           {appsv1.SchemeGroupVersion, false, decodeAs[appsv1.StatefulSet], validator(validateStatefulSet)},
	"Job":                   {batchv1.SchemeGroupVersion, false, decodeAs[batchv1.Job], validator(validateJob)},
	"PersistentVolume":      {v1.SchemeGroupVersion, true, decodeAs[v1.PersistentVolume], validator(validateVolume)},
	"PersistentVolumeClaim": {v1.SchemeGroupVersion, false, decodeAs[v1.PersistentVolumeClaim], validator(validateClaim)},
	"RuntimeClass":          {nodev1.SchemeGroupVersion, true, decodeAs[nodev1.RuntimeClass], validator[*node.RuntimeClass](nodevalidation.ValidateRuntimeClass)},
	"PriorityClass":         {schedulingv1.SchemeGroupVersion, true, decodeAs[schedulingv1.PriorityClass], validator[*scheduling.PriorityClass](schedulingvalidation.ValidatePriorityClass)},
}

func kindNames() []string { return slices.Sorted(maps.Keys(kinds)) }

func decodeAs[T any, P interface {
	*T
	Object
}](data json.RawMessage) (Object, []*strictjson.FieldError, error) {
	object := new(T)
	stray, err := strictjson.Lenient(data, object)
	return P(object), stray, err
}

func validator[T runtime.Object](validate func(T) field.ErrorList) func(runtime.Object) field.ErrorList {
	return func(internal runtime.Object) field.ErrorList { return validate(internal.(T)) }
}

func validatePod(pod *core.Pod) field.ErrorList {
	options := podutil.GetValidationOptionsFromPodSpecAndMeta(&pod.Spec, nil, &pod.ObjectMeta, nil)
	options.ResourceIsPod = true
	podutil.DefaultPodLevelResources(pod)
	pod.Spec.EphemeralContainers = nil // legal on a stored pod, and they take no room
	return corevalidation.ValidatePodCreate(pod, options)
}

func validateDeployment(d *apps.Deployment) field.ErrorList {
	return appsvalidation.ValidateDeployment(d, podutil.GetValidationOptionsFromPodTemplate(&d.Spec.Template, nil))
}

func validateReplicaSet(rs *apps.ReplicaSet) field.ErrorList {
	return appsvalidation.ValidateReplicaSet(rs, podutil.GetValidationOptionsFromPodTemplate(&rs.Spec.Template, nil))
}

func validateDaemonSet(ds *apps.DaemonSet) field.ErrorList {
	return appsvalidation.ValidateDaemonSet(ds, podutil.GetValidationOptionsFromPodTemplate(&ds.Spec.Template, nil))
}

func validateStatefulSet(set *apps.StatefulSet) field.ErrorList {
	return appsvalidation.ValidateStatefulSet(set, appsvalidation.StatefulSetValidationOptions{}, podutil.GetValidationOptionsFromPodTemplate(&set.Spec.Template, nil))
}

// validateJob leaves out the selector, which the API server makes up.
func validateJob(job *batch.Job) field.ErrorList {
	job.Spec.Selector, job.Spec.ManualSelector = nil, nil
	return append(corevalidation.ValidateObjectMeta(&job.ObjectMeta, true, corevalidation.ValidatePodName, field.NewPath("metadata")),
		batchvalidation.ValidateJobTemplateSpec(&batch.JobTemplateSpec{Spec: job.Spec}, nil, nil, podutil.GetValidationOptionsFromPodTemplate(&job.Spec.Template, nil))...)
}

// Of volumes, only the nodes that they pin pods to are modelled.
func validateVolume(volume *core.PersistentVolume) field.ErrorList {
	errs := corevalidation.ValidateObjectMeta(&volume.ObjectMeta, false, corevalidation.ValidatePersistentVolumeName, field.NewPath("metadata"))
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		errs = append(errs, corevalidation.ValidateNodeSelector(affinity.Required, true, field.NewPath("spec", "nodeAffinity", "required"))...)
	}
	return errs
}

func validateClaim(claim *core.PersistentVolumeClaim) field.ErrorList {
	return corevalidation.ValidateObjectMeta(&claim.ObjectMeta, true, corevalidation.ValidatePersistentVolumeName, field.NewPath("metadata"))
}

// Models reports whether the simulator models a kind.
func Models(kind string) bool {
	_, modelled := kinds[kind]
	return modelled
}
