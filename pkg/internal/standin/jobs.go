package standin

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// job returns one whose pods pass restricted pod security, and which deletes itself when it ends.
func (p *Planner) job(role, subject string, stamp time.Time, lifetime time.Duration) *batchv1.Job {
	labels := map[string]string{marks.StandInLabel: role}
	container := v1.Container{
		Name: role, Image: cmp.Or(p.home.Image, "none"), Command: []string{"/preadmit-gate", "--idle"}, ImagePullPolicy: v1.PullIfNotPresent,
		SecurityContext: &v1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
		},
	}
	if p.home.Image == "" {
		container.ImagePullPolicy = v1.PullNever
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.home.Namespace, Name: fmt.Sprintf("%s-%08x-%d", role, crc32.ChecksumIEEE([]byte(subject)), stamp.Unix()),
			Labels: labels, Annotations: map[string]string{reconcile.SubjectAnnotation: subject},
		},
		Spec: batchv1.JobSpec{
			Parallelism: new(int32(1)), BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(int64(lifetime.Seconds())), TTLSecondsAfterFinished: new(int32(0)),
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: v1.PodSpec{
				Containers: []v1.Container{container}, RestartPolicy: v1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
				ServiceAccountName: p.home.ServiceAccount, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
				SecurityContext: &v1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
			}},
		},
	}
}

// keepJob has one pod, which asks for no resources.
func (p *Planner) keepJob(node *v1.Node, periodEnd, now time.Time) *batchv1.Job {
	job := p.job(marks.Keep, "Node "+node.Name, periodEnd, periodEnd.Sub(now)+keepOverlap)
	template := &job.Spec.Template
	template.Annotations = map[string]string{marks.DoNotDisrupt: "true", marks.SafeToEvict: "false"}
	template.Spec.NodeName = node.Name
	template.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	return job
}

func (p *Planner) placeholderJob(pod *waiting.Pod, shortage *survey.Shortage, count int, now time.Time) *batchv1.Job {
	job := p.job(marks.Placeholder, "Pod "+pod.Namespace+"/"+pod.Name, now, requestTime)
	job.Spec.Parallelism = new(int32(count))
	spec := &job.Spec.Template.Spec
	spec.SchedulerName = marks.PlaceholderScheduler
	spec.NodeSelector = pod.Spec.NodeSelector
	spec.Tolerations = pod.Spec.Tolerations
	spec.Containers[0].Resources = resourcesOf(shortage.Size)
	spec.Affinity = affinityOf(pod.Pod)
	// Volumes and spreading cannot be copied to another namespace. They mostly come down to zones.
	if pod.Surveyed().HasUnknownConstraints() && len(shortage.Zones) > 0 {
		require(spec.Affinity, v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: shortage.Zones})
	}
	return job
}

func resourcesOf(size *admission.Pod) v1.ResourceRequirements {
	resources := v1.ResourceRequirements{Requests: v1.ResourceList{}, Limits: v1.ResourceList{}}
	for _, name := range size.Names() {
		switch amount := size.Request(name); name {
		case v1.ResourcePods:
		case v1.ResourceCPU:
			resources.Requests[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		default:
			resources.Requests[name] = *resource.NewQuantity(amount, resource.BinarySI)
		}
		if !v1helper.IsOvercommitAllowed(name) {
			resources.Limits[name] = resources.Requests[name]
		}
	}
	return resources
}

// affinityOf restates a pod's affinities for a pod in another namespace.
func affinityOf(pod *v1.Pod) *v1.Affinity {
	given := cmp.Or(pod.Spec.Affinity, &v1.Affinity{}).DeepCopy()
	restate := func(terms []v1.PodAffinityTerm) []v1.PodAffinityTerm {
		for i := range terms {
			term := &terms[i]
			if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
				term.Namespaces = []string{pod.Namespace}
			}
			term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil // the API server has put their values in the selector
		}
		return terms
	}
	affinity := &v1.Affinity{NodeAffinity: given.NodeAffinity}
	if given.PodAffinity != nil {
		affinity.PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: restate(given.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)}
	}
	if given.PodAntiAffinity != nil {
		affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: restate(given.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)}
	}
	return affinity
}

// require adds a requirement to each of the node affinity's alternatives.
func require(affinity *v1.Affinity, requirement v1.NodeSelectorRequirement) {
	affinity.NodeAffinity = cmp.Or(affinity.NodeAffinity, &v1.NodeAffinity{})
	selector := cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{}}})
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		term.MatchExpressions = append(slices.Clip(term.MatchExpressions), requirement)
	}
	affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
}
