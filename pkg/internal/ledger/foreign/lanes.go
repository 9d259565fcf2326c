// Package foreign estimates where other schedulers' unbound pods will land.
//
// Such a pod is a rival. Its scheduler may have picked a node for it already,
// and cannot see our pods in flight either. So where rivals could leave no room
// for our pod, it goes to another node, or lets them land first.
//
// Bound: MaxHold for each of our pods. Rivals stop counting once none like them
// has appeared or landed for MaxHold, so a dead scheduler costs nothing after that.
package foreign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// burstGap is how long after the last rival lands another like it is expected.
// Controllers create pods in batches, and 50 ms apart when rate-limited;
// binding in such a gap would race the next.
const burstGap = 250 * time.Millisecond

// Lanes holds every rival that could land on more than one node.
type Lanes struct{ byKey []*lane }

// lane is the rivals that differ in nothing but size. A change replaces it.
type lane struct {
	key, scheduler, holder string
	priority               int32
	phase                  state.Phase
	placement              state.Placement

	// sizes is sorted with the largest first, and shapes tells them apart.
	sizes        []admission.Arrival
	shapes       []string
	all, largest *admission.Pod
	// activeAt is when a rival last joined or landed. landed says that sizes only
	// stands for the next of a burst.
	activeAt time.Time
	landed   bool
}

// Update follows a change from one version of a pod to another. Either may be nil.
func (ls *Lanes) Update(s *state.State, old, pod *state.Pod, at time.Time) {
	was, is := keyOf(s, old), keyOf(s, pod)
	if was == is && (is == "" || old.Cost.Shape() == pod.Cost.Shape()) {
		return
	}
	ls.byKey = slices.DeleteFunc(ls.byKey, func(l *lane) bool { return l.landed && at.Sub(l.activeAt) >= burstGap })
	if was != "" {
		ls.count(was, old, -1, pod.IsBound(), at)
	}
	if is != "" {
		ls.count(is, pod, +1, true, at)
	}
}

// keyOf returns "" for a pod that is no rival.
func keyOf(s *state.State, p *state.Pod) string {
	if p == nil || p.IsBound() || p.On != nil || p.Phase == state.Withdrawn || s.Owns(p.Scheduler) {
		return ""
	}
	spec := &p.Unbound.Spec
	constraints := v1.PodSpec{SchedulerName: spec.SchedulerName, Priority: spec.Priority, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		constraints.Affinity = &v1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := constraints.Marshal() // it sorts maps, and cannot fail
	return fmt.Sprint(p.Phase, string(encoded))
}

func (ls *Lanes) count(key string, p *state.Pod, copies int64, active bool, at time.Time) {
	i, found := slices.BinarySearchFunc(ls.byKey, key, func(l *lane, key string) int { return strings.Compare(l.key, key) })
	if !found {
		ls.byKey = slices.Insert(ls.byKey, i, &lane{
			key: key, scheduler: p.Scheduler, holder: "unbound pods of " + p.Scheduler, phase: p.Phase,
			priority: corev1helpers.PodPriority(p.Unbound), placement: state.PlacementOf(p.Unbound),
		})
	}
	l := *ls.byKey[i]
	if l.sizes, l.shapes = slices.Clone(l.sizes), slices.Clone(l.shapes); l.landed {
		l.sizes, l.shapes, l.landed = nil, nil, false
	}
	if active {
		l.activeAt = state.Latest(l.activeAt, at)
	}
	// A shape starts with the pod's CPU and then its memory.
	cpu, memory := p.Cost.Size()
	shape := fmt.Sprintf("%019d %019d %s", cpu, memory, p.Cost.Shape())
	j, known := slices.BinarySearchFunc(l.shapes, shape, func(a, b string) int { return cmp.Compare(b, a) })
	switch {
	case !known:
		l.sizes, l.shapes = slices.Insert(l.sizes, j, admission.Arrival{Pod: p.Cost, Copies: 1}), slices.Insert(l.shapes, j, shape)
	case l.sizes[j].Copies+copies > 0:
		l.sizes[j].Copies += copies
	case len(l.sizes) > 1:
		l.sizes, l.shapes = slices.Delete(l.sizes, j, j+1), slices.Delete(l.shapes, j, j+1)
	case active && l.phase == state.Flying:
		l.landed = true
	default:
		ls.byKey = slices.Delete(ls.byKey, i, i+1)
		return
	}
	l.all, l.largest = admission.Total(l.sizes)
	ls.byKey[i] = &l
}
