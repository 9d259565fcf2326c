package trace

import (
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/strictjson"
)

func (t *Trace) addStep(doc document.Document) error {
	var parsed struct {
		Step
		Apply json.RawMessage `json:"apply"` // hides Step.Apply until its kind is known
	}
	if err := strictjson.Unmarshal(doc.JSON, &parsed); err != nil {
		return doc.Locate(err)
	}
	step := parsed.Step
	step.Origin = doc.Position()
	actions := []bool{parsed.Apply != nil, step.Patch != nil, step.Delete != nil, step.Resize != nil, step.Evict != nil, step.Kubelet != nil,
		step.Load != nil, step.Upgrade != nil, step.Lose != nil, step.Fault != nil, step.Bind != nil, step.End != nil}
	if len(slices.DeleteFunc(actions, func(set bool) bool { return !set })) != 1 {
		return step.Origin.Errorf("a step needs exactly one of apply, patch, delete, resize, evict, kubelet, load, upgrade, lose, fault, bind and end")
	}
	if parsed.Apply == nil {
		t.Steps = append(t.Steps, step)
		return doc.Locate(step.validate())
	}
	objects, err := t.decodeObjects(doc.Child("apply", parsed.Apply), false)
	for _, object := range objects {
		step.Apply = object
		t.Steps = append(t.Steps, step)
	}
	return err
}

func (s *Step) validate() error {
	switch {
	case s.Patch != nil:
		if len(s.Patch.With) == 0 || s.Patch.With[0] != '{' {
			return field.Required(field.NewPath("patch", "with"), "the fields to change")
		}
		return s.Patch.validate(field.NewPath("patch"), false)
	case s.Delete != nil:
		if grace := s.Delete.GracePeriodSeconds; grace != nil && (*grace < 0 || *grace > int64(MaxDuration.Seconds())) {
			return field.Invalid(field.NewPath("delete", "gracePeriodSeconds"), *grace, "must be between 0 and a year")
		}
		return s.Delete.validate(field.NewPath("delete"), false)
	case s.Resize != nil:
		if len(s.Resize.Containers) == 0 && s.Resize.Resources == nil {
			return field.Required(field.NewPath("resize", "containers"), "or resources")
		}
		return s.Resize.validate(field.NewPath("resize"), true)
	case s.Evict != nil:
		return s.Evict.validate(field.NewPath("evict"))
	case s.Kubelet != nil:
		return s.Kubelet.validate(field.NewPath("kubelet"))
	case s.Load != nil:
		return s.Load.validate(field.NewPath("load"))
	case s.Upgrade != nil:
		return s.Upgrade.validate(field.NewPath("upgrade"))
	case s.Lose != nil:
		return validateSelector(field.NewPath("lose", "selector"), s.Lose.Selector)
	case s.Fault != nil:
		return s.Fault.validate(field.NewPath("fault"))
	case s.Bind != nil:
		if s.Bind.Node == "" {
			return field.Required(field.NewPath("bind", "node"), "")
		}
		return s.Bind.validate(field.NewPath("bind"), true)
	default:
		if phases := []v1.PodPhase{v1.PodSucceeded, v1.PodFailed}; !slices.Contains(phases, s.End.Phase) {
			return field.NotSupported(field.NewPath("end", "phase"), s.End.Phase, phases)
		}
		return s.End.validate(field.NewPath("end"), true)
	}
}

func (r Ref) validate(path *field.Path, mustBePod bool) error {
	kind := r.KindOrDefault()
	_, known := kinds[kind]
	workloads := []string{"DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"}
	switch {
	case r.Name == "":
		return field.Required(path.Child("name"), "")
	case !known:
		return field.NotSupported(path.Child("kind"), kind, kindNames())
	case r.Pod != nil && !slices.Contains(workloads, kind):
		return field.NotSupported(path.Child("kind"), kind, workloads)
	case r.Pod != nil && *r.Pod < 0:
		return field.Invalid(path.Child("pod"), *r.Pod, "must not be negative")
	case mustBePod && r.Pod == nil && kind != "Pod":
		return field.Required(path.Child("pod"), "say which of its pods, counting from 0")
	}
	return nil
}
