package recording

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/source/scrub"
)

// store is a cache.ReflectorStore that writes each change down, and keeps only enough to tell one.
type store struct {
	*Recorder
	kind  inventory.Kind
	known map[types.UID]remembered // nil before the first list
	heard time.Time
}

type remembered struct {
	namespace, name string
	checksum        uint64
}

func (s *store) Add(object any) error    { return s.locked(func() error { return s.see(object, added) }) }
func (s *store) Update(object any) error { return s.Add(object) }
func (s *store) Delete(object any) error {
	return s.locked(func() error { return s.see(object, deleted) })
}
func (s *store) Resync() error { return nil }

// UpdateResourceVersion is called for bookmarks too, which show that a quiet watch is alive.
func (s *store) UpdateResourceVersion(string) { _ = s.locked(func() error { return nil }) }

func (s *store) locked(do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := do(); err != nil {
		s.writeLine(nil, err)
	}
	s.heard = s.now()
	return nil
}

// Replace takes the snapshot, or what is there after a gap.
func (s *store) Replace(objects []any, _ string) error {
	return s.locked(func() error {
		first := s.known == nil
		gone := maps.Clone(s.known)
		as := added
		if first {
			s.known = map[types.UID]remembered{}
			as = listed
		} else {
			s.write(entry{Type: gap, Resource: s.kind.Resource.Resource, Since: s.heard})
			s.Say(fmt.Sprintf("the watch of %s was lost, and they were listed again; the gap is marked", s.kind.Resource.Resource))
		}
		for _, object := range objects {
			delete(gone, object.(metav1.Object).GetUID())
		}
		for _, uid := range slices.Sorted(maps.Keys(gone)) {
			stub := &unstructured.Unstructured{}
			stub.SetNamespace(gone[uid].namespace)
			stub.SetName(gone[uid].name)
			stub.SetUID(uid)
			if err := s.see(stub, deleted); err != nil {
				return err
			}
		}
		for _, object := range objects {
			if err := s.see(object, as); err != nil {
				return err
			}
		}
		if first {
			s.unlisted--
			if s.unlisted == 0 {
				s.Say("the snapshot is written; recording changes")
			}
		}
		return nil
	})
}

func (s *store) see(seen any, as entryType) error {
	whole, err := json.Marshal(seen)
	if err != nil {
		return err
	}
	object, err := s.kind.Decode(whole)
	if err != nil {
		return err
	}
	object = scrub.Object(object)
	object.SetResourceVersion("")
	object.GetObjectKind().SetGroupVersionKind(s.kind.Resource.GroupVersion().WithKind(s.kind.Name))
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	old, known := s.known[object.GetUID()]
	now := remembered{object.GetNamespace(), object.GetName(), xxhash.Sum64(text)}
	s.known[object.GetUID()] = now
	switch {
	case as == deleted:
		delete(s.known, object.GetUID())
	case known && old == now:
		return nil
	case known:
		as = modified
	}
	if s.Anonymize {
		text, err = s.anonymizer.JSON(text)
		if err != nil {
			return err
		}
	}
	s.write(entry{Type: as, Object: text})
	return nil
}
