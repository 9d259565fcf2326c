package feed

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// event is one change that an informer reports.
type event[T metav1.Object] struct {
	// object is the new version, or for a deletion the last one.
	object T
	// old is set only for an update.
	old         T
	added, gone bool
	// listed marks an object that was there before the feed started.
	listed bool
	now    time.Time
}

// at dates the event. An object that was found at start-up is dated by its own timestamp.
func (e event[T]) at(timestamp metav1.Time) time.Time {
	if e.listed && timestamp.Time.Before(e.now) {
		return timestamp.Time
	}
	return e.now
}

// watch passes an informer's events to a handler, and has the feed wait for its first list.
func watch[T metav1.Object](f *Feed, informer cache.SharedIndexInformer, handle func(event[T])) error {
	send := func(e event[T]) {
		e.now = f.options.Clock.Now()
		handle(e)
		if f.options.Changed != nil {
			f.options.Changed()
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listed bool) {
			send(event[T]{object: object.(T), added: true, listed: listed})
		},
		UpdateFunc: func(oldObject, newObject any) {
			old := oldObject.(T)
			object := newObject.(T)
			if old.GetUID() == object.GetUID() {
				send(event[T]{object: object, old: old})
				return
			}
			// A relist shows a deletion and a creation under one name as an update.
			send(event[T]{object: old, gone: true})
			send(event[T]{object: object, added: true})
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(T); ok {
				send(event[T]{object: last, gone: true})
			}
		},
	})
	if err != nil {
		return err
	}
	f.synced = append(f.synced, registration.HasSyncedChecker())
	return nil
}
