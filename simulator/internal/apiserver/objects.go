package apiserver

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/preadmit/preadmit/internal/watches"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Apply creates or replaces an object that the caller gives up.
func (s *Server) Apply(object trace.Object) error {
	switch o := object.(type) {
	case *v1.Pod:
		return s.applyPod(o)
	case *v1.Node:
		put(s, &s.Nodes, o)
	case *v1.Namespace:
		put(s, &s.Namespaces, o)
	case *v1.LimitRange:
		put(s, &s.LimitRanges, o)
	case *nodev1.RuntimeClass:
		put(s, &s.RuntimeClasses, o)
	case *schedulingv1.PriorityClass:
		put(s, &s.PriorityClasses, o)
	case *appsv1.Deployment:
		put(s, &s.Deployments, o)
	case *appsv1.ReplicaSet:
		put(s, &s.ReplicaSets, o)
	case *appsv1.DaemonSet:
		setGenerations(o, s.DaemonSets.Get(engine.KeyOf(o)))
		put(s, &s.DaemonSets, o)
	case *appsv1.StatefulSet:
		setRevision(o, s.StatefulSets.Get(engine.KeyOf(o)))
		put(s, &s.StatefulSets, o)
	case *batchv1.Job:
		put(s, &s.Jobs, o)
	case *v1.PersistentVolume:
		put(s, &s.Volumes, o)
	case *v1.PersistentVolumeClaim:
		put(s, &s.Claims, o)
	case *watches.Topology:
		put(s, &s.Topologies, o)
	default:
		return fmt.Errorf("%T is not modelled", object)
	}
	return nil
}

// setGenerations numbers a DaemonSet's specs and templates, which is how its
// pods are known to be current.
func setGenerations(ds, old *appsv1.DaemonSet) {
	template, _ := strconv.Atoi(ds.Annotations[appsv1.DeprecatedTemplateGeneration])
	if old != nil {
		ds.Generation = old.Generation + 1
		template, _ = strconv.Atoi(old.Annotations[appsv1.DeprecatedTemplateGeneration])
		if !equality.Semantic.DeepEqual(old.Spec.Template, ds.Spec.Template) {
			template++
		}
	}
	metav1.SetMetaDataAnnotation(&ds.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(max(template, 1)))
}

// setRevision names a StatefulSet's template. One from a cluster keeps the name that its pods carry.
func setRevision(set, old *appsv1.StatefulSet) {
	switch {
	case old != nil && equality.Semantic.DeepEqual(old.Spec.Template, set.Spec.Template):
		set.Status.UpdateRevision = old.Status.UpdateRevision
	case old != nil || set.Status.UpdateRevision == "":
		set.Status.UpdateRevision = set.Name + "-" + controller.ComputeHash(&set.Spec.Template, nil)
	}
}

// Get returns an object of any modelled kind, or nil.
func (s *Server) Get(kind string, key types.NamespacedName) trace.Object {
	return s.tableOf(kind).get(key)
}

// Remove deletes an object at once.
func (s *Server) Remove(kind string, key types.NamespacedName) { s.tableOf(kind).remove(key) }

type anyTable struct {
	get    func(types.NamespacedName) trace.Object
	remove func(types.NamespacedName)
}

func (s *Server) tableOf(kind string) anyTable {
	switch kind {
	case "Node":
		return erase(&s.Nodes)
	case "Namespace":
		return erase(&s.Namespaces)
	case "LimitRange":
		return erase(&s.LimitRanges)
	case "RuntimeClass":
		return erase(&s.RuntimeClasses)
	case "PriorityClass":
		return erase(&s.PriorityClasses)
	case "Deployment":
		return erase(&s.Deployments)
	case "ReplicaSet":
		return erase(&s.ReplicaSets)
	case "DaemonSet":
		return erase(&s.DaemonSets)
	case "StatefulSet":
		return erase(&s.StatefulSets)
	case "PersistentVolume":
		return erase(&s.Volumes)
	case "PersistentVolumeClaim":
		return erase(&s.Claims)
	case "Job":
		return erase(&s.Jobs)
	default:
		return erase(&s.Pods)
	}
}

func erase[T interface {
	engine.Stored
	trace.Object
}](table *engine.Table[T]) anyTable {
	return anyTable{remove: table.Remove, get: func(key types.NamespacedName) trace.Object {
		var none T
		if object := table.Get(key); object != none {
			return object
		}
		return nil
	}}
}

// UpdateNode changes a node, if it still exists.
func (s *Server) UpdateNode(node *v1.Node, change func(*v1.Node)) {
	if node = s.Nodes.Current(node); node != nil {
		node = node.DeepCopy()
		change(node)
		put(s, &s.Nodes, node)
	}
}

// UpdateReplicaSet changes a ReplicaSet's replicas or status, if it still exists.
func (s *Server) UpdateReplicaSet(rs *appsv1.ReplicaSet, change func(*appsv1.ReplicaSet)) {
	if rs = s.ReplicaSets.Current(rs); rs != nil {
		changed := *rs
		change(&changed)
		put(s, &s.ReplicaSets, &changed)
	}
}

// UpdateDaemonSetStatus says how many nodes should have its pod, and how many do.
func (s *Server) UpdateDaemonSetStatus(ds *appsv1.DaemonSet, desired, current int32) {
	if ds = s.DaemonSets.Current(ds); ds != nil {
		changed := *ds
		changed.Status.DesiredNumberScheduled, changed.Status.CurrentNumberScheduled = desired, current
		put(s, &s.DaemonSets, &changed)
	}
}
