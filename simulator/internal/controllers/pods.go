package controllers

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// mostPerSync is upstream's BurstReplicas.
const mostPerSync = 500

// watchOwned wakes the owner of each object that changes, if it is of this kind.
func watchOwned[T engine.Stored](l *loop, table *engine.Table[T], resource, ownerKind string) {
	pipe := l.pipe(resource)
	table.Observe(func(change engine.Change[T]) {
		object := change.Latest()
		owner := metav1.GetControllerOfNoCopy(object)
		if owner == nil || owner.Kind != ownerKind {
			if !change.Listed && l.API.Plain {
				pipe.Send(func() {})
			} else if !change.Listed {
				pipe.SendIgnored()
			}
			return
		}
		if key := (types.NamespacedName{Namespace: object.GetNamespace(), Name: owner.Name}); change.Listed {
			l.enqueue(key)
		} else {
			pipe.Send(func() { l.enqueue(key) })
		}
	})
}

// watchOwners wakes each object that changes, and calls collect for one that is deleted.
func watchOwners[T engine.Stored](l *loop, table *engine.Table[T], collect func(owner T)) {
	table.Watch(l.pipe("owners"), func(change engine.Change[T]) {
		var none T
		if change.New == none {
			collect(change.Old)
		} else {
			l.enqueue(engine.KeyOf(change.New))
		}
	})
}

func newPod(template *v1.PodTemplateSpec, owner metav1.Object, ref *metav1.OwnerReference) *v1.Pod {
	return podOf(template.DeepCopy(), owner, ref)
}

// podOf returns a pod of the template, which shares the template's memory.
func podOf(template *v1.PodTemplateSpec, owner metav1.Object, ref *metav1.OwnerReference) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.GetNamespace(),
			GenerateName:    owner.GetName() + "-",
			Labels:          template.Labels,
			Annotations:     template.Annotations,
			OwnerReferences: []metav1.OwnerReference{*ref},
		},
		Spec: template.Spec,
	}
}

// createPods starts slowly, as upstream does: one pod, then two, then four,
// stopping at the first batch with a failure.
func (l *loop) createPods(pods []*v1.Pod, batch int, done func(ok bool)) {
	if len(pods) == 0 {
		done(true)
		return
	}
	batch = min(batch, len(pods))
	ok := true
	left := batch
	submit := l.API.SubmitPod
	if pods[0].OwnerReferences[0].Kind == "ReplicaSet" {
		submit = l.API.SubmitReplica
	}
	for _, pod := range pods[:batch] {
		l.client.Write(func() {
			submit(pod, func(err error) {
				if owner := pod.OwnerReferences[0]; err != nil {
					ok = false
					cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("pods %q is ", pod.Name))
					l.Note(fmt.Sprintf("%s %s/%s could not create pods: %s", owner.Kind, pod.Namespace, owner.Name, cause))
					l.Limited(pod, "could not create pods: "+cause)
				}
				left--
				switch {
				case left > 0:
				case ok:
					l.createPods(pods[batch:], 2*batch, done)
				default:
					done(false)
				}
			})
		})
	}
}

func (l *loop) deletePods(pods []*v1.Pod, done func()) {
	var writes []func()
	for _, pod := range pods {
		writes = append(writes, func() { l.API.DeletePod(pod, nil) })
	}
	l.client.WriteTogether(writes, done)
}

// collectPods does the garbage collector's work for a deleted owner.
func (l *loop) collectPods(owner types.UID) { l.deletePods(l.API.Pods.OwnedBy(owner), func() {}) }
