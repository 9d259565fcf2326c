package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

// change is a write to anything but a pod.
type change struct {
	at      time.Time
	origin  trace.Position
	ref     objectRef
	created bool
	// One of these is set, or neither for a deletion.
	object   trace.Object
	replicas *int32
}

type objectRef struct{ kind, namespace, name string }

func (r objectRef) toTrace() trace.Ref {
	return trace.Ref{Kind: r.kind, Namespace: r.namespace, Name: r.name}
}

func newObject(ref *auditv1.ObjectReference) trace.Object {
	switch ref.APIGroup + "/" + ref.Resource {
	case "/nodes":
		return &v1.Node{}
	case "/namespaces":
		return &v1.Namespace{}
	case "/limitranges":
		return &v1.LimitRange{}
	case "apps/deployments":
		return &appsv1.Deployment{}
	case "apps/replicasets":
		return &appsv1.ReplicaSet{}
	case "apps/daemonsets":
		return &appsv1.DaemonSet{}
	case "node.k8s.io/runtimeclasses":
		return &nodev1.RuntimeClass{}
	case "scheduling.k8s.io/priorityclasses":
		return &schedulingv1.PriorityClass{}
	default:
		return nil
	}
}

func (im *Importer) addChange(e *event) error {
	object := newObject(e.ObjectRef)
	c := change{at: e.Done, origin: e.origin, created: e.creates()}
	c.ref = objectRef{trace.KindOf(object), e.ObjectRef.Namespace, e.ObjectRef.Name}
	switch sub := e.ObjectRef.Subresource; {
	case e.Verb == "delete":
	case sub == "scale":
		var scale autoscalingv1.Scale
		if err := decodeBody("responseObject", e.Response, &scale); err != nil {
			return err
		}
		c.replicas = &scale.Spec.Replicas
	case sub == "" || sub == "status" && c.ref.kind == "Node":
		if err := json.Unmarshal(e.Response, object); err != nil {
			return fmt.Errorf("responseObject: %w", err)
		}
		if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == "Deployment" {
			return nil // the Deployment makes it again
		}
		if err := trace.Prepare(object); err != nil {
			return fmt.Errorf("responseObject: %w", err)
		}
		c.object, c.ref.name = object, object.GetName()
	default:
		return nil
	}
	if c.ref.kind == "Namespace" {
		c.ref.namespace = ""
	}
	im.changes = append(im.changes, c)
	return nil
}

// addObjects adds a step for each change that can matter to placement.
func (b *builder) addObjects() {
	slices.SortStableFunc(b.changes, func(x, y change) int { return x.at.Compare(y.at) })
	live := map[objectRef]trace.Object{}
	for _, c := range b.changes {
		step, old := trace.Step{At: b.offset(c.at), Origin: c.origin}, live[c.ref]
		switch {
		case c.object == nil && old == nil:
			continue
		case c.replicas != nil:
			step.Patch = &trace.Patch{Ref: c.ref.toTrace(), With: fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, *c.replicas)}
		case c.object == nil:
			step.Delete = &trace.Delete{Ref: c.ref.toTrace()}
			delete(live, c.ref)
		case old != nil && !supersedes(c.object, old):
			continue
		default:
			live[c.ref], b.known[c.ref] = c.object, true
			if node, ok := c.object.(*v1.Node); ok {
				b.annotateNode(node, c)
			}
			if old == nil && !c.created {
				b.older++
				b.trace.Objects = append(b.trace.Objects, c.object)
				continue
			}
			step.Apply = c.object
		}
		b.trace.Steps = append(b.trace.Steps, step)
	}
}

// supersedes is false for a heartbeat, and for a write that was logged after a later one.
func supersedes(object, old trace.Object) bool {
	if order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), old.GetResourceVersion()); err == nil && order <= 0 {
		return false
	}
	if node, ok := object.(*v1.Node); ok {
		was := old.(*v1.Node)
		return !maps.Equal(node.Labels, was.Labels) ||
			!equality.Semantic.DeepEqual(node.Spec, was.Spec) ||
			!equality.Semantic.DeepEqual(node.Status.Allocatable, was.Status.Allocatable) ||
			!slices.EqualFunc(node.Status.Conditions, was.Status.Conditions, func(a, b v1.NodeCondition) bool {
				return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Status, b.Status)) == 0
			})
	}
	return object.GetGeneration() == 0 || object.GetGeneration() != old.GetGeneration()
}
