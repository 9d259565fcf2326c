package ledger

// Another scheduler's unbound pods are rivals. It may have picked a node for
// them already, and it cannot see our pods in flight either. So where the
// rivals that could land on a node leave no room for ours, ours lets them land
// first.
//
// Bound: MaxHold for each of our pods. A kind of rival stops counting once none
// of it has appeared or landed for MaxHold, so a dead scheduler costs nothing
// after that.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/pkg/admission"
)

const (
	// burstGap is how long after a rival lands another like it is expected.
	// Controllers create pods in batches, and 50 ms apart when rate-limited;
	// binding in such a gap would race the next.
	burstGap = 250 * time.Millisecond
	// wakeWindow is how long after room opens on a node the parked rivals that
	// fit there count as in flight. The same event woke them too.
	wakeWindow = 2 * time.Second
	// crowding is how many times its even share of a kind of rival one node is
	// expected to get. Without it a few rivals would hold every node of an
	// empty cluster.
	crowding = 10
	// surveyInterval is how often the nodes with room for a kind are counted.
	surveyInterval = time.Second
)

type rivalPhase int

const (
	// rivalFlying has not been found unschedulable.
	rivalFlying rivalPhase = iota
	// rivalParked was found unschedulable, and waits for room to open.
	rivalParked
	// rivalHeld is held by another copy of this plugin.
	rivalHeld
	rivalPhases
)

func phaseOf(pod *v1.Pod) rivalPhase {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case scheduled == nil || scheduled.Reason != v1.PodReasonUnschedulable:
		return rivalFlying
	case strings.Contains(scheduled.Message, onHold):
		return rivalHeld
	default:
		return rivalParked
	}
}

// rivalKind is what alike rivals share. It is immutable.
type rivalKind struct {
	shape     string
	scheduler string
	priority  int32
	cost      *admission.Pod
	placement placement
}

// flight counts the rivals of one kind, so that judging a node costs the same
// for a burst of thousands as for one.
type flight struct {
	*rivalKind
	count [rivalPhases]int64
	// activeAt is when one last appeared, changed phase or landed.
	activeAt time.Time
	landedAt time.Time
	// choices is how many nodes had room for one at surveyedAt.
	choices    int64
	surveyedAt time.Time
}

func (f *flight) landed(at time.Time) { f.activeAt, f.landedAt = at, at }

type flights struct {
	revision uint64
	byShape  map[string]*flight
	inOrder  []*flight
}

func (fs *flights) add(entry, old *podEntry, at time.Time) {
	pod := entry.pod
	constraints := v1.PodSpec{
		SchedulerName: pod.Spec.SchedulerName, Priority: pod.Spec.Priority,
		NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		constraints.Affinity = &v1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	shape := entry.cost.Shape() + constraints.String()
	f, ok := fs.byShape[shape]
	if !ok {
		fs.prune(at)
		f = &flight{rivalKind: &rivalKind{
			shape: shape, scheduler: pod.Spec.SchedulerName, priority: corev1helpers.PodPriority(pod),
			cost: entry.cost, placement: placementOf(pod),
		}}
		fs.byShape[shape] = f
		fs.inOrder = append(fs.inOrder, f)
	}
	entry.flight, entry.phase = f, phaseOf(pod)
	f.count[entry.phase]++
	if old == nil || old.flight != f || old.phase != entry.phase {
		f.activeAt = latest(f.activeAt, at)
	}
}

func (fs *flights) prune(now time.Time) {
	fs.inOrder = slices.DeleteFunc(fs.inOrder, func(f *flight) bool {
		done := f.count == [rivalPhases]int64{} && now.Sub(f.landedAt) >= burstGap
		if done {
			delete(fs.byShape, f.shape)
		}
		return done
	})
}

// rivalGroup is a flight as one of our pods sees it.
type rivalGroup struct {
	*rivalKind
	count int64
	until time.Time
}

type rivals struct{ flying, parked []rivalGroup }

// rivalsOf returns the rivals that a pod of the named scheduler yields to.
func (l *Ledger) rivalsOf(scheduler string, now time.Time) rivals {
	var r rivals
	for _, f := range l.flights.inOrder {
		count := f.count[rivalFlying]
		// Two copies of the plugin would each wait for the other. The one
		// whose scheduler name sorts first goes first.
		if f.scheduler < scheduler {
			count += f.count[rivalHeld]
		}
		until := f.activeAt.Add(l.args.MaxHold.Duration)
		if count == 0 {
			count, until = 1, f.landedAt.Add(burstGap)
		}
		if now.Before(until) {
			r.flying = append(r.flying, rivalGroup{f.rivalKind, l.mostOnOneNode(f, count, now), until})
		}
		if parked := f.count[rivalParked]; parked > 0 {
			r.parked = append(r.parked, rivalGroup{rivalKind: f.rivalKind, count: parked})
		}
	}
	return r
}

// mostOnOneNode shares rivals among the nodes that were last seen with room for them.
func (l *Ledger) mostOnOneNode(f *flight, count int64, now time.Time) int64 {
	if count > 1 && now.Sub(f.surveyedAt) >= surveyInterval {
		f.choices, f.surveyedAt = 0, now
		for _, a := range l.accounts {
			if s := a.statement.Load(); s != nil && s.kubelet.RoomFor(f.cost, nil) > 0 && f.placement.allows(s.node, nil) {
				f.choices++
			}
		}
	}
	choices := max(f.choices, crowding)
	return (count*crowding + choices - 1) / choices
}

// addRivals expects as many of each kind as could land on the node. Each kind
// is measured alone, because any mix of them may come.
func (s *Statement) addRivals(t tally, c *Candidate) tally {
	for i := range c.rivals.flying {
		t = s.addRivalGroup(t, c, &c.rivals.flying[i], c.rivals.flying[i].until)
	}
	if len(c.rivals.parked) > 0 && c.now.Before(s.parkedWakeUntil) {
		for i := range c.rivals.parked {
			t = s.addRivalGroup(t, c, &c.rivals.parked[i], s.parkedWakeUntil)
		}
	}
	return t
}

func (s *Statement) addRivalGroup(t tally, c *Candidate, group *rivalGroup, until time.Time) tally {
	copies := min(group.count, s.kubelet.RoomFor(group.cost, nil))
	if copies == 0 || !c.yieldsTo(group.priority, s.node.Name) || !group.placement.allows(s.node, nil) {
		return t
	}
	return t.add(admission.Arrival{Pod: group.cost, Copies: copies}, holder{rival: group.rivalKind}, until)
}

func (k *rivalKind) describe(copies int64) string {
	return fmt.Sprintf("%d unbound pod(s) of %s", copies, k.scheduler)
}
