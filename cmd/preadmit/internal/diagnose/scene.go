package diagnose

// What the rest of a cluster shows of one rejection.

import (
	"cmp"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// scene is a cluster's objects, filed by the pod or the node that they tell of.
type scene struct {
	nodes map[string]*v1.Node
	// pods and workloads are by namespace/name and Kind/namespace/name.
	pods      map[string]*v1.Pod
	workloads map[string]trace.Object
	// podsOn has the pods that take room now, and endedOn the others.
	podsOn, endedOn map[string][]*v1.Pod

	events   []event
	lives    map[string]*life
	startsOf map[string][]event
	// firstScheduled is the time of the oldest Scheduled event. Later ones have not expired.
	firstScheduled time.Time
}

// event is one of either API.
type event struct {
	about                               v1.ObjectReference
	reason, message, node, from, source string
	at                                  time.Time
}

// life is what events tell of one pod.
type life struct{ scheduled, started *event }

func newScene(cluster *inventory.Inventory) *scene {
	sc := &scene{
		nodes:     map[string]*v1.Node{},
		pods:      map[string]*v1.Pod{},
		workloads: map[string]trace.Object{},
		podsOn:    map[string][]*v1.Pod{},
		endedOn:   map[string][]*v1.Pod{},
		lives:     map[string]*life{},
		startsOf:  map[string][]event{},
	}
	for _, item := range cluster.Items() {
		switch o := item.Object.(type) {
		case *v1.Node:
			sc.nodes[o.Name] = o
		case *v1.Pod:
			sc.pods[nameOf(o)] = o
			sc.file(o)
		case *v1.Event:
			sc.addEvent(event{
				about:   o.InvolvedObject,
				reason:  o.Reason,
				message: o.Message,
				node:    o.Source.Host,
				from:    cmp.Or(o.Source.Component, o.ReportingController),
				source:  item.Origin.String(),
				at:      cmp.Or(o.LastTimestamp.Time, o.EventTime.Time, o.CreationTimestamp.Time),
			})
		case *eventsv1.Event:
			sc.addEvent(event{
				about:   o.Regarding,
				reason:  o.Reason,
				message: o.Note,
				node:    o.DeprecatedSource.Host,
				from:    cmp.Or(o.ReportingController, o.DeprecatedSource.Component),
				source:  item.Origin.String(),
				at:      cmp.Or(o.DeprecatedLastTimestamp.Time, o.EventTime.Time, o.CreationTimestamp.Time),
			})
		default:
			sc.workloads[o.GetObjectKind().GroupVersionKind().Kind+"/"+nameOf(o)] = o
		}
	}
	return sc
}

func (sc *scene) file(pod *v1.Pod) {
	if podutil.IsPodTerminal(pod) {
		sc.endedOn[pod.Spec.NodeName] = append(sc.endedOn[pod.Spec.NodeName], pod)
	} else {
		sc.podsOn[pod.Spec.NodeName] = append(sc.podsOn[pod.Spec.NodeName], pod)
	}
}

func (sc *scene) addEvent(e event) {
	sc.events = append(sc.events, e)
	if e.about.Kind == "Node" && (e.reason == "Rebooted" || strings.HasPrefix(e.message, "Starting kubelet")) {
		sc.startsOf[e.about.Name] = append(sc.startsOf[e.about.Name], e)
	}
	if key := e.about.Namespace + "/" + e.about.Name; e.about.Kind == "Pod" && (e.reason == "Scheduled" || e.reason == "Started") {
		sc.noteLifeEvent(key, &e)
	}
}

// noteLifeEvent takes a pod's Scheduled or Started event.
func (sc *scene) noteLifeEvent(pod string, e *event) {
	if sc.lives[pod] == nil {
		sc.lives[pod] = &life{}
	}
	if e.reason == "Started" {
		sc.lives[pod].started = e
		return
	}
	sc.lives[pod].scheduled = e
	if sc.firstScheduled.IsZero() || e.at.Before(sc.firstScheduled) {
		sc.firstScheduled = e.at
	}
}

// lifeOf leaves out the events of another pod that had the same name.
func (sc *scene) lifeOf(s Sighting) life {
	known := sc.lives[s.Namespace+"/"+s.Pod]
	if known == nil {
		return life{}
	}
	var l life
	if s.isSubjectOf(known.scheduled) {
		l.scheduled = known.scheduled
	}
	if s.isSubjectOf(known.started) {
		l.started = known.started
	}
	return l
}

// isSubjectOf goes by UID, or without one by whether the event came before the trouble.
func (s Sighting) isSubjectOf(e *event) bool {
	switch {
	case e == nil:
		return false
	case s.uid != "":
		return e.about.UID == "" || e.about.UID == s.uid
	default:
		return s.At.IsZero() || !e.at.After(s.At.Add(raceWindow))
	}
}

// controllerOf returns nil if the input lacks it.
func (sc *scene) controllerOf(object metav1.Object) trace.Object {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return sc.workloads[owner.Kind+"/"+object.GetNamespace()+"/"+owner.Name]
	}
	return nil
}

// templateOf returns the spec from which a pod was made, or nil.
func (sc *scene) templateOf(pod *v1.Pod) *v1.PodSpec {
	_, spec := trace.PodOf(cmp.Or(sc.controllerOf(pod), sc.workloads[strings.Replace(sc.ownerOf(pod), "/", "/"+pod.Namespace+"/", 1)]))
	return spec
}

// ownerOf names the workload that a person would change.
func (sc *scene) ownerOf(pod *v1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	if controller := sc.controllerOf(pod); controller != nil {
		owner = cmp.Or(metav1.GetControllerOfNoCopy(controller), owner)
	} else if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]); ok && owner.Kind == "ReplicaSet" {
		return "Deployment/" + name
	}
	return owner.Kind + "/" + owner.Name
}

func arrival(pod *v1.Pod) time.Time { return cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time }

func isDaemon(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
