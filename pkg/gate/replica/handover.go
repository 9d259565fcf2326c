package replica

// A binding that one leader has allowed may still be on its way, behind a slow
// webhook, when the next takes over. So the leader lists such bindings in its
// Lease each time that it renews or frees it, and the next leader books them first.
// It also lists each denied binding that the gate may have to send again itself.

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// mostHandedOver keeps the list under the API server's limit of 256 KiB for annotations, with the longest names.
const mostHandedOver = 350

// booking is a binding that was allowed, or else one that was denied and that its scheduler may never retry.
type booking struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	Node      string    `json:"node"`
	IsDenied  bool      `json:"denied,omitempty"`
}

// bookings is safe for concurrent use. The zero value is empty.
type bookings struct {
	mu    sync.Mutex
	byPod map[types.UID]booking
}

func (b *bookings) add(allowed booking) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byPod == nil {
		b.byPod = map[types.UID]booking{}
	}
	b.byPod[allowed.UID] = allowed
}

// keep forgets all others, and returns those that are left.
func (b *bookings) keep(isInFlight func(types.UID) bool) []booking {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.byPod, func(uid types.UID, _ booking) bool { return !isInFlight(uid) })
	return slices.SortedFunc(maps.Values(b.byPod), func(x, y booking) int { return cmp.Compare(x.UID, y.UID) })
}

// handoverNote returns the note for the next leader.
func (r *Replica) handoverNote() string {
	listed := r.bookings.keep(r.Gate.IsInFlight)
	for _, denied := range r.Gate.Unretried() {
		listed = append(listed, booking{Namespace: denied.Pod.Namespace, Pod: denied.Pod.Name, UID: denied.Pod.UID, Node: denied.Node, IsDenied: true})
	}
	note, _ := json.Marshal(listed[:min(len(listed), mostHandedOver)]) // strings cannot fail
	return string(note)
}

// inherit takes over the listed bindings whose pods the watch has not shown bound.
func (r *Replica) inherit(ctx context.Context, note string) {
	if note == "" {
		return
	}
	var listed []booking
	if err := json.Unmarshal([]byte(note), &listed); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read which bindings the last leader allowed")
		return
	}
	for _, b := range listed {
		pod, _ := r.Gate.Unbound(b.Namespace, b.Pod, b.UID)
		switch {
		case pod == nil:
		case b.IsDenied:
			r.Gate.InheritDenial(pod, b.Node)
		default:
			r.Gate.Bind(pod, b.Node, false, nil)
			r.bookings.add(b)
		}
	}
}
