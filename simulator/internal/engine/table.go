package engine

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Stored is a pointer to an API object. Once in a table it is never changed.
type Stored interface {
	comparable
	metav1.Object
}

// Change is a write: a creation has no Old, and a deletion no New.
type Change[T Stored] struct {
	Old, New T
	// Listed marks an object that was there when the watch began.
	Listed bool
}

// Latest returns the object as last seen.
func (c Change[T]) Latest() T { return cmp.Or(c.New, c.Old) }

// ApplyTo keeps a list of current versions up to date, in place.
func (c Change[T]) ApplyTo(list []T) []T {
	var none T
	switch i := slices.Index(list, c.Old); {
	case i >= 0 && c.New != none:
		list[i] = c.New
	case i >= 0:
		list = slices.Delete(list, i, i+1)
	case c.New != none:
		list = append(list, c.New)
	}
	return list
}

// Table holds the objects of one kind. The zero value is empty.
type Table[T Stored] struct {
	// objects holds a slot for each, which its versions take in turn.
	objects map[types.NamespacedName]*T
	// owned lists each controller's objects, oldest first.
	owned    map[types.UID][]*T
	watchers []func(Change[T])
}

// KeyOf returns an object's key in its table.
func KeyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Get returns the object, or nil.
func (t *Table[T]) Get(key types.NamespacedName) (object T) {
	if slot := t.objects[key]; slot != nil {
		object = *slot
	}
	return object
}

// Current returns the stored version of an object, or nil if it is gone, even
// if another has taken its name.
func (t *Table[T]) Current(object T) (current T) {
	if slot := t.objects[KeyOf(object)]; slot != nil && (*slot).GetUID() == object.GetUID() {
		current = *slot
	}
	return current
}

// List returns the objects by namespace and name.
func (t *Table[T]) List() []T {
	objects := t.InAnyOrder()
	slices.SortFunc(objects, ByName)
	return objects
}

// InAnyOrder is List for a caller that only sums.
func (t *Table[T]) InAnyOrder() []T { return contents(slices.Collect(maps.Values(t.objects))) }

// ByName orders objects by namespace and name.
func ByName[T Stored](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// OwnedBy returns the objects that a controller made, oldest first.
func (t *Table[T]) OwnedBy(owner types.UID) []T { return contents(t.owned[owner]) }

func contents[T Stored](slots []*T) []T {
	objects := make([]T, len(slots))
	for i, slot := range slots {
		objects[i] = *slot
	}
	return objects
}

// Put stores an object.
func (t *Table[T]) Put(object T) {
	if t.objects == nil {
		t.objects, t.owned = map[types.NamespacedName]*T{}, map[types.UID][]*T{}
	}
	key := KeyOf(object)
	slot, existed := t.objects[key]
	if !existed {
		slot = new(T)
		t.objects[key] = slot
	}
	old := *slot
	if owner := ownerOf(object); !existed || owner != ownerOf(old) {
		if existed {
			t.disown(slot)
		}
		if owner != "" {
			t.owned[owner] = append(t.owned[owner], slot)
		}
	}
	*slot = object
	t.notify(Change[T]{Old: old, New: object})
}

// Remove deletes an object, if it is there.
func (t *Table[T]) Remove(key types.NamespacedName) {
	if slot := t.objects[key]; slot != nil {
		delete(t.objects, key)
		t.disown(slot)
		t.notify(Change[T]{Old: *slot})
	}
}

func (t *Table[T]) disown(slot *T) {
	owner := ownerOf(*slot)
	t.owned[owner] = slices.DeleteFunc(t.owned[owner], func(other *T) bool { return other == slot })
}

func ownerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

func (t *Table[T]) notify(change Change[T]) {
	for _, watcher := range t.watchers {
		watcher(change)
	}
}

// Observe calls see for every object now, and for every write as it happens.
func (t *Table[T]) Observe(see func(Change[T])) {
	for _, object := range t.List() {
		see(Change[T]{New: object, Listed: true})
	}
	t.watchers = append(t.watchers, see)
}

// Watch is Observe as an actor gets it: writes arrive late, through a pipe.
func (t *Table[T]) Watch(pipe *Pipe, see func(Change[T])) {
	t.Observe(func(change Change[T]) {
		if change.Listed {
			see(change)
		} else {
			pipe.Send(func() { see(change) })
		}
	})
}
