// Package foreign estimates where other schedulers' unbound pods will land.
//
// Such a pod is a rival. Its scheduler may have picked a node for it already,
// and cannot see our pods in flight either. So where rivals could leave no room
// for our pod, that pod goes to another node, or lets them land first.
//
// Bound: MaxHold for each of our pods. Rivals stop counting once none like them
// has appeared or landed for MaxHold, so a dead scheduler costs nothing after that.
package foreign

import (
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
// Controllers create pods in batches, and 50 ms apart when they are rate-limited.
// A binding in such a gap would race the next batch.
const burstGap = 250 * time.Millisecond

// Lanes holds every rival that could land on more than one node. The zero value is empty.
type Lanes struct {
	// sorted is in order of key.
	sorted []*lane
}

// lane is a group of rivals that differ in nothing but size. Forecasts read it
// without the ledger's lock, so a change replaces it with a copy.
type lane struct {
	key       string
	scheduler string
	// holder names the lane in a refusal.
	holder    string
	priority  int32
	phase     state.Phase
	placement state.Placement

	// sizes counts the rivals of each size, the largest first.
	sizes []size
	// all is the sum of the rivals, and largest the most that one needs of each resource.
	all, largest *admission.Pod
	// activeAt is when a rival last joined or landed.
	activeAt time.Time
	// landed says that the last rival has landed. Its size stays, and stands for the next of a burst.
	landed bool
}

// size is the rivals of one lane that ask for the same.
type size struct {
	admission.Arrival
	// shape sorts by CPU, and then by memory.
	shape string
}

// Update follows a change from one version of a pod to another. Either may be nil.
func (ls *Lanes) Update(s *state.State, old, pod *state.Pod, at time.Time) {
	oldKey := keyOf(s, old)
	newKey := keyOf(s, pod)
	if oldKey == newKey && (newKey == "" || old.Cost.Shape() == pod.Cost.Shape()) {
		return
	}
	ls.sorted = slices.DeleteFunc(ls.sorted, func(l *lane) bool {
		return l.landed && at.Sub(l.activeAt) >= burstGap
	})
	if oldKey != "" {
		ls.remove(oldKey, old, pod.IsBound(), at)
	}
	if newKey != "" {
		ls.add(newKey, pod, at)
	}
}

// keyOf is equal for the rivals of one lane. It is "" for a pod that is no rival.
func keyOf(s *state.State, p *state.Pod) string {
	if p == nil || p.IsBound() || p.On != nil || p.Phase == state.Withdrawn || s.Owns(p.Scheduler) {
		return ""
	}
	spec := &p.Unbound.Spec
	constraints := v1.PodSpec{
		SchedulerName: spec.SchedulerName,
		Priority:      spec.Priority,
		NodeSelector:  spec.NodeSelector,
		Tolerations:   spec.Tolerations,
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		constraints.Affinity = &v1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := constraints.Marshal() // it sorts maps, and cannot fail
	return fmt.Sprint(p.Phase, string(encoded))
}

func (ls *Lanes) find(key string) (i int, found bool) {
	return slices.BinarySearchFunc(ls.sorted, key, func(l *lane, key string) int { return strings.Compare(l.key, key) })
}

func (ls *Lanes) add(key string, p *state.Pod, at time.Time) {
	i, found := ls.find(key)
	if !found {
		ls.sorted = slices.Insert(ls.sorted, i, &lane{
			key:       key,
			scheduler: p.Scheduler,
			holder:    "unbound pods of " + p.Scheduler,
			priority:  corev1helpers.PodPriority(p.Unbound),
			phase:     p.Phase,
			placement: state.PlacementOf(p.Unbound),
		})
	}
	l := ls.sorted[i].clone()
	if l.landed {
		l.landed = false
		l.sizes = nil
	}
	l.activeAt = state.Latest(l.activeAt, at)

	shape := shapeOf(p.Cost)
	if j, known := l.findSize(shape); known {
		l.sizes[j].Copies++
	} else {
		l.sizes = slices.Insert(l.sizes, j, size{Arrival: admission.Arrival{Pod: p.Cost, Copies: 1}, shape: shape})
	}
	l.sumUp()
	ls.sorted[i] = l
}

// remove takes out a rival that add has put in. landed says that it left by being bound.
func (ls *Lanes) remove(key string, p *state.Pod, landed bool, at time.Time) {
	i, found := ls.find(key)
	if !found {
		return
	}
	l := ls.sorted[i].clone()
	if landed {
		l.activeAt = state.Latest(l.activeAt, at)
	}

	j, known := l.findSize(shapeOf(p.Cost))
	switch {
	case !known:
		return
	case l.sizes[j].Copies > 1:
		l.sizes[j].Copies--
	case len(l.sizes) > 1:
		l.sizes = slices.Delete(l.sizes, j, j+1)
	case landed && l.phase == state.Unrefused:
		l.landed = true
	default:
		ls.sorted = slices.Delete(ls.sorted, i, i+1)
		return
	}
	l.sumUp()
	ls.sorted[i] = l
}

func (l *lane) clone() *lane {
	clone := *l
	clone.sizes = slices.Clone(l.sizes)
	return &clone
}

func shapeOf(cost *admission.Pod) string {
	milliCPU, memory := cost.Size()
	return fmt.Sprintf("%019d %019d %s", milliCPU, memory, cost.Shape())
}

func (l *lane) findSize(shape string) (i int, found bool) {
	return slices.BinarySearchFunc(l.sizes, shape, func(s size, shape string) int { return strings.Compare(shape, s.shape) })
}

func (l *lane) sumUp() {
	arrivals := make([]admission.Arrival, len(l.sizes))
	for i, size := range l.sizes {
		arrivals[i] = size.Arrival
	}
	l.all, l.largest = admission.Total(arrivals)
}
