package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// statefulSets is the StatefulSet controller. It deletes a Failed pod and makes it again under the same name,
// with no backoff. So a rejection loops as fast as for a ReplicaSet, but no Failed pods pile up.
type statefulSets struct{ *loop }

func startStatefulSets(config Config) {
	c := statefulSets{newLoop(config, "statefulset-controller")}
	c.sync = c.syncStatefulSet
	watchOwned(c.loop, &c.API.Pods, "pods", "StatefulSet")
	watchOwners(c.loop, &c.API.StatefulSets, func(set *appsv1.StatefulSet) { c.collectPods(set.UID) })
}

func (c statefulSets) syncStatefulSet(key types.NamespacedName, done func(ok bool)) {
	set := c.API.StatefulSets.Get(key)
	if set == nil {
		done(true)
		return
	}
	create, remove := c.plan(set)
	for _, pod := range create {
		c.createClaims(set, pod)
	}
	c.createPods(create, 1, func(ok bool) { c.deletePods(remove, func() { done(ok) }) })
}

func (c statefulSets) plan(set *appsv1.StatefulSet) (create, remove []*v1.Pod) {
	inOrder := set.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement
	settled := true
	surplus := c.API.Pods.OwnedBy(set.UID)
	var wanted []*v1.Pod
	for i := range *set.Spec.Replicas {
		pod := c.API.Pods.Get(types.NamespacedName{Namespace: set.Namespace, Name: statefulName(set, i)})
		wanted = append(wanted, pod)
		surplus = slices.DeleteFunc(surplus, func(other *v1.Pod) bool { return other == pod })
		switch {
		case pod == nil:
			create = append(create, newStatefulPod(set, i))
		case podutil.IsPodTerminal(pod):
			remove = append(remove, pod)
		case pod.DeletionTimestamp == nil && podutil.IsPodAvailable(pod, set.Spec.MinReadySeconds, c.API.Now()):
			continue
		case podutil.IsPodReady(pod):
			c.enqueueAfter(types.NamespacedName{Namespace: set.Namespace, Name: set.Name}, time.Second)
		}
		settled = false
		if inOrder {
			return create, remove
		}
	}
	if len(surplus) > 0 {
		if inOrder {
			surplus = []*v1.Pod{slices.MaxFunc(surplus, func(a, b *v1.Pod) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })}
		}
		return create, append(remove, slices.DeleteFunc(surplus, func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })...)
	}
	if !settled || set.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType {
		return create, remove
	}
	rolling := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	for i := len(wanted) - 1; i >= int(ptr.Deref(rolling.Partition, 0)); i-- {
		if wanted[i].Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision {
			return nil, wanted[i : i+1]
		}
	}
	return nil, nil
}

func statefulName(set *appsv1.StatefulSet, i int32) string {
	return fmt.Sprintf("%s-%d", set.Name, cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start+i)
}

func newStatefulPod(set *appsv1.StatefulSet, i int32) *v1.Pod {
	pod := newPod(&set.Spec.Template, set, metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet")))
	pod.Name = statefulName(set, i)
	pod.GenerateName = ""
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetRevisionLabel, set.Status.UpdateRevision)
	for _, claim := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: claim.Name, VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
		}})
	}
	return pod
}

func (c statefulSets) createClaims(set *appsv1.StatefulSet, pod *v1.Pod) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: template.Name + "-" + pod.Name}, Spec: template.Spec}
		if c.API.Claims.Get(engine.KeyOf(claim)) == nil {
			c.Engine.Fail(c.API.Apply(claim))
		}
	}
}
