package whatif

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

// Name is kind/namespace/name, which for a controller is what a run calls it.
func Name(object trace.Object) string { return trace.WorkloadName(object) }

// Versions returns a clone in which each patch of a workload is an apply of its result.
func Versions(t *trace.Trace) (*trace.Trace, error) {
	t = Clone(t)
	latest := map[string]trace.Object{}
	slices.SortStableFunc(t.Steps, func(a, b trace.Step) int { return cmp.Compare(a.At, b.At) })
	for _, object := range t.Objects {
		latest[Name(object)] = object
	}
	for i := range t.Steps {
		step := &t.Steps[i]
		if p := step.Patch; p != nil && p.Pod == nil && (p.Kind == "Deployment" || p.Kind == "StatefulSet") {
			if old := latest[p.Kind+"/"+p.Key().String()]; old != nil {
				patched, err := p.Patched(old)
				if err != nil {
					return nil, step.Origin.Errorf("%w", err)
				}
				step.Patch = nil
				step.Apply = patched
			}
		}
		if step.Apply != nil && !step.IsOutcome() {
			latest[Name(step.Apply)] = step.Apply
		}
	}
	return t, nil
}

// Workloads returns the last version of every workload that has replicas, and of every pod with no owner, sorted by name.
func Workloads(t *trace.Trace) []trace.Object {
	latest := map[string]trace.Object{}
	for object := range t.AllObjects() {
		if _, spec := trace.PodOf(object); spec != nil && trace.KindOf(object) != "DaemonSet" && metav1.GetControllerOfNoCopy(object) == nil {
			latest[Name(object)] = object
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b trace.Object) int { return cmp.Compare(Name(a), Name(b)) })
}

// Find returns the workload that a user means by name, namespace/name, kind/name or kind/namespace/name.
func Find(workloads []trace.Object, name string) (trace.Object, error) {
	found := slices.DeleteFunc(slices.Clone(workloads), func(w trace.Object) bool {
		part := strings.SplitN(Name(w), "/", 3)
		return !slices.ContainsFunc([]string{part[2], part[1] + "/" + part[2], part[0] + "/" + part[2], Name(w)},
			func(form string) bool { return strings.EqualFold(form, name) })
	})
	switch len(found) {
	case 0:
		return nil, trace.Position{}.Errorf("--workload %q is none of: %s", name, List(workloads))
	case 1:
		return found[0], nil
	default:
		return nil, trace.Position{}.Errorf("--workload %q could be any of: %s", name, List(found))
	}
}

// List names the first few workloads, for a message.
func List(workloads []trace.Object) string {
	const most = 8
	var names []string
	for _, w := range workloads[:min(len(workloads), most)] {
		names = append(names, Name(w))
	}
	if len(workloads) > most {
		names = append(names, "and more")
	}
	return cmp.Or(strings.Join(names, ", "), "(there is none)")
}
