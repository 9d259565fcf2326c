package history

// What was there before the history began is the trace's start.

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/trace"
)

type standingObject struct {
	trace.Object
	origin trace.Position
}

// Stand adds an object from a snapshot, which may be from before or after the
// history. Call it once the history's writes are known.
func (h *History) Stand(object trace.Object, origin trace.Position) (err error) {
	// Timestamps have whole seconds.
	created := object.GetCreationTimestamp().Time
	late := h.precision == Requests && !h.Empty() && created.After(h.last)
	pod, isPod := object.(*v1.Pod)
	switch {
	case late:
		h.tooLate++
	case isPod && (h.pods[pod.UID] == nil || !h.pods[pod.UID].creation.happened()):
		err = h.standPod(pod, origin)
	case !isPod:
		object, err = h.keep(object)
		if object != nil {
			h.standing = append(h.standing, standingObject{object, origin})
		}
	}
	if err != nil {
		return origin.Errorf("%w", err)
	}
	return nil
}

func (h *History) standPod(pod *v1.Pod, origin trace.Position) error {
	p, err := h.See(pod, time.Time{})
	if err != nil {
		return err
	}
	p.inSnapshot = true
	if grace := pod.DeletionGracePeriodSeconds; pod.DeletionTimestamp != nil && len(p.deletions) == 0 && !h.Empty() {
		p.Deleted(At(h.first, origin), grace, Outsider)
		p.deletions[0].standing = true
	}
	return nil
}

// addStandingObjects adds those that no write shows to be from later, and returns them.
func (b *builder) addStandingObjects() map[objectRef]trace.Object {
	firstWrite := map[objectRef]*change{}
	for _, c := range slices.Backward(b.changes) {
		if c.object != nil {
			firstWrite[c.ref] = c
		}
	}
	live := map[objectRef]trace.Object{}
	for _, s := range b.standing {
		ref := refOf(s.Object)
		if c := firstWrite[ref]; c != nil && c.object.GetUID() == s.GetUID() && (c.created || isNoLater(c.object, s.Object)) {
			continue
		}
		b.know(s.Object, &change{})
		b.trace.Objects = append(b.trace.Objects, s.Object)
		live[ref] = s.Object
	}
	return live
}

// standBefore puts an object at the start of the trace, when it is first seen in a later write. It reports
// whether that write is known to have changed it, which is so only for a Deployment's template. Such a write
// becomes a step.
func (b *builder) standBefore(object trace.Object) (changed bool) {
	if d, ok := object.(*appsv1.Deployment); ok {
		sets := b.standingSets(d)
		if len(sets) > 0 && !slices.ContainsFunc(sets, func(rs *appsv1.ReplicaSet) bool {
			return deploymentutil.EqualIgnoreHash(&rs.Spec.Template, &d.Spec.Template)
		}) {
			object = withTemplateOf(d, sets[len(sets)-1])
			changed = true
		}
	}
	b.trace.Objects = append(b.trace.Objects, object)
	return changed
}

func withTemplateOf(d *appsv1.Deployment, rs *appsv1.ReplicaSet) *appsv1.Deployment {
	d = d.DeepCopy()
	d.ResourceVersion = ""
	d.Spec.Template = *rs.Spec.Template.DeepCopy()
	delete(d.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return d
}

// isStanding reports whether the pod was there before the history began. Do not call it for a mirror pod.
func (p *Pod) isStanding() bool { return !p.creation.happened() }

// wasDead reports whether the pod had ended before the history began.
func (p *Pod) wasDead() bool {
	return p.isStanding() && podutil.IsPodPhaseTerminal(p.phase) && !p.ending.happened() && !p.binding.happened()
}

// asStanding returns the pod with the status that it had at the start.
func (p *Pod) asStanding() *v1.Pod {
	neverRan := p.end.Rejected() && p.running.IsZero() || p.phase == v1.PodPending
	if p.pod.Spec.NodeName != "" && !neverRan {
		since := p.pod.CreationTimestamp
		p.pod.Status = v1.PodStatus{
			Phase:      v1.PodRunning,
			StartTime:  &since,
			Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: since}},
		}
	}
	return p.pod
}

// groupStandingPods files the pods at the start under their Deployments' names.
func (b *builder) groupStandingPods() {
	for _, p := range b.podOrder {
		if name := deploymentNameOf(p.pod); name != "" && p.isStanding() && !kubetypes.IsMirrorPod(p.pod) {
			key := types.NamespacedName{Namespace: p.pod.Namespace, Name: name}
			b.standingPods[key] = append(b.standingPods[key], p)
		}
	}
}

func deploymentNameOf(pod *v1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return name
		}
	}
	return ""
}

// standingSets returns the ReplicaSets that a Deployment's pods at the start
// belong to, oldest first. One that was not seen is made from a pod.
func (b *builder) standingSets(d *appsv1.Deployment) (sets []*appsv1.ReplicaSet) {
	for _, p := range b.standingPods[types.NamespacedName{Namespace: d.Namespace, Name: d.Name}] {
		owner := metav1.GetControllerOfNoCopy(p.pod)
		i := slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == owner.UID })
		if i < 0 {
			rs := cmp.Or(b.replicaSets[owner.UID].DeepCopy(), replicaSetOf(p.pod, d))
			rs.Spec.Replicas = new(int32)
			i = len(sets)
			sets = append(sets, rs)
		}
		if rs := sets[i]; len(p.deletions) == 0 || !p.deletions[0].standing {
			*rs.Spec.Replicas++
			rs.Status.Replicas++
			if p.asStanding().Status.Phase == v1.PodRunning {
				rs.Status.ReadyReplicas++
				rs.Status.AvailableReplicas++
			}
		}
	}
	slices.SortStableFunc(sets, func(x, y *appsv1.ReplicaSet) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
	return sets
}

func replicaSetOf(pod *v1.Pod, d *appsv1.Deployment) *appsv1.ReplicaSet {
	owner := metav1.GetControllerOfNoCopy(pod)
	rs := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         pod.Namespace,
			Name:              owner.Name,
			UID:               owner.UID,
			CreationTimestamp: pod.CreationTimestamp,
			OwnerReferences:   []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{
			Selector:        d.Spec.Selector,
			MinReadySeconds: d.Spec.MinReadySeconds,
			Template:        v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(pod.Labels)}, Spec: *pod.Spec.DeepCopy()},
		},
	}
	rs.Spec.Template.Spec.NodeName = ""
	return rs
}

// addStandingSets gives the pods at the start their ReplicaSets.
func (b *builder) addStandingSets() {
	for _, object := range slices.Clone(b.trace.Objects) {
		d, ok := object.(*appsv1.Deployment)
		if !ok {
			continue
		}
		sets := b.standingSets(d)
		for i, rs := range sets {
			// With nothing to say otherwise, the newest pods are up to date.
			if i == len(sets)-1 && b.replicaSets[rs.UID] == nil {
				rs.Spec.Template = *d.Spec.Template.DeepCopy()
			}
			b.trace.Objects = append(b.trace.Objects, rs)
		}
	}
}
