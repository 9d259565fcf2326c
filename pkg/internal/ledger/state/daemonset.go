package state

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/pkg/admission"
)

// DaemonSet is what is known of one DaemonSet, and of its pods.
type DaemonSet struct {
	*Template // nil while only its pods have been seen
	// Since is when it got that template.
	Since time.Time
	// reportedAt is when the counts in its status last changed.
	reportedAt time.Time
	// pods counts those of its pods that are bound to a node, or meant for one.
	pods int32
	// example is one of its pods, of the newest template that any of them was made from.
	example *Resident
}

// Template is one version of a DaemonSet.
type Template struct {
	Name       string
	Placement  Placement
	Priority   int32
	cost       *admission.Pod
	generation int64
	// desired and current are from the status, which the controller writes after each round of creations.
	desired, current int32
}

// TemplateOf reads a DaemonSet. It also takes the pod that the API server would store for the DaemonSet's template.
func TemplateOf(set *appsv1.DaemonSet, pod *v1.Pod) *Template {
	pod = pod.DeepCopy()
	daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	generation, _ := daemonutil.GetTemplateGeneration(set) // without one, no pod counts as current
	return &Template{
		Name:       set.Namespace + "/" + set.Name,
		Placement:  PlacementOf(pod),
		Priority:   corev1helpers.PodPriority(pod),
		cost:       admission.NewPod(pod),
		generation: ptr.Deref(generation, -1),
		desired:    set.Status.DesiredNumberScheduled,
		current:    set.Status.CurrentNumberScheduled,
	}
}

// Cost returns what the DaemonSet's next pod will take. It prefers the cost of a
// real pod, which includes whatever webhooks injected.
func (ds *DaemonSet) Cost() *admission.Pod {
	if ds.example != nil && ds.example.template == ds.generation {
		return ds.example.Cost
	}
	return ds.cost
}

// FellShortAt returns when the controller reported fewer pods than it wants, if
// they are missing still. That is how a failure to create them shows. Otherwise it returns zero.
func (ds *DaemonSet) FellShortAt() time.Time {
	if ds.Template != nil && ds.current < ds.desired && ds.pods < ds.desired {
		return ds.reportedAt
	}
	return time.Time{}
}

// SetDaemonSet records a new or changed DaemonSet. A nil template says that it will create no more pods.
func (s *State) SetDaemonSet(uid types.UID, t *Template, at time.Time) {
	ds := s.daemonSet(uid)
	if t != nil && (ds.Template == nil || ds.generation != t.generation) {
		ds.Since = at
	}
	if t != nil && (ds.Template == nil || ds.desired != t.desired || ds.current != t.current) {
		ds.reportedAt = at
	}
	ds.Template = t
	s.touchOwing(uid)
	s.dropIfDone(uid)
}

func (s *State) daemonSet(uid types.UID) *DaemonSet {
	if s.DaemonSets[uid] == nil {
		s.DaemonSets[uid] = &DaemonSet{}
	}
	return s.DaemonSets[uid]
}

// dropIfDone forgets a deleted DaemonSet once its last pod has gone.
func (s *State) dropIfDone(uid types.UID) {
	if ds := s.DaemonSets[uid]; ds.Template == nil && ds.pods == 0 {
		delete(s.DaemonSets, uid)
	}
}

// touchOwing touches every node that has no pod of the DaemonSet.
func (s *State) touchOwing(uid types.UID) {
	gone := s.DaemonSets[uid].Template == nil
	for _, n := range s.Sorted {
		if n.DaemonPods[uid] == 0 {
			if gone {
				delete(n.DueSince, uid)
			}
			s.Touch(n)
		}
	}
}

// countDaemonPod follows a DaemonSet pod that is filed, with a delta of +1, or unfiled, with -1.
func (s *State) countDaemonPod(p *Pod, delta int, at time.Time) {
	uid := p.DaemonSet
	ds := s.daemonSet(uid)
	oldExample := ds.example
	oldFellShortAt := ds.FellShortAt()

	ds.pods += int32(delta)
	if ds.example == nil || ds.example.template < p.template {
		ds.example = p.Resident
	}

	n := p.On
	n.DaemonPods[uid] += delta
	if n.DaemonPods[uid] == 0 {
		delete(n.DaemonPods, uid)
	}
	if p.IsBound() {
		delete(n.DueSince, uid)
		if delta < 0 && ds.Template != nil && n.Object != nil {
			n.DueSince[uid] = at
		}
	}

	// Both bear on what other nodes owe.
	changed := ds.example != oldExample || !ds.FellShortAt().Equal(oldFellShortAt)
	if changed && ds.Template != nil {
		s.touchOwing(uid)
	}
	s.dropIfDone(uid)
}

// noteNewlyDue starts the debts to the DaemonSets that a change to the node has made apply to it.
func (s *State) noteNewlyDue(n *Node, old *v1.Node, at time.Time) {
	for uid, ds := range s.DaemonSets {
		if ds.Template == nil {
			continue
		}
		applied := ds.Placement.Allows(old, s.Args.StartupTaints)
		applies := ds.Placement.Allows(n.Object, s.Args.StartupTaints)
		if applies && !applied {
			n.DueSince[uid] = at
		}
	}
}
