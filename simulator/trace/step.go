package trace

import (
	"cmp"
	"encoding/json"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeletevents "k8s.io/kubernetes/pkg/kubelet/events"
)

// RejectionPrefix starts the status message of a pod that its kubelet rejected.
const RejectionPrefix = "Pod was rejected: "

// Step is one moment of the timeline. Exactly one action is set.
type Step struct {
	At Duration `json:"at"`
	// Outcome marks what a recorded cluster did by itself. The recorded policy
	// replays it; the others decide again.
	Outcome bool `json:"outcome,omitempty"`

	// Apply creates or replaces an object. A new Node without conditions boots.
	Apply   Object   `json:"apply,omitempty"`
	Patch   *Patch   `json:"patch,omitempty"`
	Delete  *Delete  `json:"delete,omitempty"`
	Resize  *Resize  `json:"resize,omitempty"`
	Evict   *Evict   `json:"evict,omitempty"`
	Kubelet *Kubelet `json:"kubelet,omitempty"`
	Load    *Load    `json:"load,omitempty"`
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	Lose    *Lose    `json:"lose,omitempty"`
	Fault   *Fault   `json:"fault,omitempty"`
	// Bind and End are always outcomes.
	Bind *Bind `json:"bind,omitempty"`
	End  *End  `json:"end,omitempty"`

	Origin Position `json:"-"`
}

// IsOutcome reports whether only the recorded policy replays the step.
func (s *Step) IsOutcome() bool { return s.Outcome || s.Bind != nil || s.End != nil }

// Ref names an object, or one pod of a workload.
type Ref struct {
	// Kind defaults to Pod.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Pod picks one of the workload's live pods, counting from 0 for the oldest.
	// Their names differ from run to run.
	Pod *int `json:"pod,omitempty"`
	// RecordedAs is the name that this pod had in the recording.
	RecordedAs string `json:"recordedAs,omitempty"`
}

// KindOrDefault returns the kind that is referred to.
func (r Ref) KindOrDefault() string { return cmp.Or(r.Kind, "Pod") }

// Key returns the object's namespace and name.
func (r Ref) Key() types.NamespacedName {
	if kinds[r.KindOrDefault()].clusterScoped {
		return types.NamespacedName{Name: r.Name}
	}
	return types.NamespacedName{Namespace: cmp.Or(r.Namespace, metav1.NamespaceDefault), Name: r.Name}
}

// Patch changes an object as kubectl patch does.
type Patch struct {
	Ref
	// With is a strategic merge patch.
	With json.RawMessage `json:"with"`
}

// SchedulerName returns the scheduler that the patch moves a workload to, or "".
func (p *Patch) SchedulerName() string {
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct{ SchedulerName string }
			}
		}
	}
	_ = json.Unmarshal(p.With, &workload) // a patch of another shape moves nothing
	return workload.Spec.Template.Spec.SchedulerName
}

// Delete deletes an object, and in time what it owns.
type Delete struct {
	Ref
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`
}

// Resize changes a pod's resources in place. What is not named stays as it is.
type Resize struct {
	Ref
	Containers []ContainerResize `json:"containers,omitempty"`
	// Resources are those of the pod as a whole.
	Resources *v1.ResourceRequirements `json:"resources,omitempty"`
}

// ContainerResize is the new size of a container or a sidecar.
type ContainerResize struct {
	Name      string                  `json:"name"`
	Resources v1.ResourceRequirements `json:"resources"`
}

// Bind is a recorded binding.
type Bind struct {
	Ref
	Node string `json:"node"`
	// SeenUpTo is how far the scheduler's watch had got when it chose the node.
	SeenUpTo *Duration `json:"seenUpTo,omitempty"`
	// ReportedAt is when the kubelet first wrote the pod's resources to its status.
	ReportedAt *Duration `json:"reportedAt,omitempty"`
}

// End is a terminal status that a recorded kubelet wrote.
type End struct {
	Ref
	Phase   v1.PodPhase `json:"phase"`
	Reason  string      `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
}

// Rejected reports whether the pod failed admission.
func (e *End) Rejected() bool { return strings.HasPrefix(e.Message, RejectionPrefix) }

// Preempted reports whether the kubelet killed the pod to admit a critical one.
func (e *End) Preempted() bool { return e.Reason == kubeletevents.PreemptContainer }

// Load is the demand on a HorizontalPodAutoscaler's workload, from now on.
type Load struct {
	// Namespace and Name are the autoscaler's.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Total is the sum over all pods, by the name of a resource or a metric.
	Total map[string]resource.Quantity `json:"total"`
}

// Ref returns the autoscaler.
func (l *Load) Ref() Ref {
	return Ref{Kind: "HorizontalPodAutoscaler", Namespace: l.Namespace, Name: l.Name}
}

func (l *Load) validate(path *field.Path) error {
	if len(l.Total) == 0 {
		return field.Required(path.Child("total"), "such as {cpu: 30}")
	}
	return l.Ref().validate(path, false)
}
