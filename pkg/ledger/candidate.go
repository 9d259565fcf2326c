package ledger

import (
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Candidate is one attempt to place a pod. It is immutable.
type Candidate struct {
	cost             *admission.Pod
	needs            *admission.Needs
	rivals           rivals
	exempt, ordinary bool
	// grains covers the pod and the rivals in flight.
	grains admission.Grains

	deniedOn []string
	pod      *v1.Pod
	priority int32
	now      time.Time
	revision uint64
	// holdsEnd is when the pod will have been held for MaxHold, if held from now on.
	holdsEnd time.Time
	heldFor  time.Duration
}

// holdClock measures how long holds have delayed one pod.
type holdClock struct {
	spent time.Duration
	since time.Time // zero unless the pod is being held
}

// Exempt reports whether a pod is subject to no debt and no hold.
func Exempt(pod *v1.Pod) bool {
	return daemonSetOf(pod) != "" || kubetypes.IsCriticalPod(pod)
}

// Begin starts an attempt to place a pod, and ends any wait from the last one.
func (l *Ledger) Begin(pod *v1.Pod, cost *admission.Pod, now time.Time) *Candidate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.begin(pod, cost, now)
}

func (l *Ledger) begin(pod *v1.Pod, cost *admission.Pod, now time.Time) *Candidate {
	delete(l.waits, pod.UID)
	delete(l.unsupported, pod.UID)
	c := &Candidate{pod: pod, cost: cost, priority: corev1helpers.PodPriority(pod), exempt: Exempt(pod), deniedOn: l.deniedNodes(pod)}
	c.needs = admission.NeedsOf(pod)
	c.ordinary = c.needs.IsOrdinary()
	if clock := l.holdClocks[pod.UID]; !clock.since.IsZero() {
		c.heldFor = now.Sub(clock.since)
		l.holdClocks[pod.UID] = holdClock{spent: clock.spent + c.heldFor}
	}
	l.flights.prune(now)
	return l.refresh(c, now)
}

// HeldFor returns the length of the hold that this attempt ends, or zero.
func (c *Candidate) HeldFor() time.Duration { return c.heldFor }

// refresh returns the candidate as it stands at a later moment.
func (l *Ledger) refresh(old *Candidate, now time.Time) *Candidate {
	c := *old
	c.now, c.revision, c.rivals = now, l.revision, rivals{}
	clock := l.holdClocks[c.pod.UID]
	c.holdsEnd = earliest(now, clock.since).Add(l.args.MaxHold.Duration - clock.spent)
	if c.mayHold() {
		c.rivals = l.rivalsOf(c.pod.Spec.SchedulerName, now)
	}
	c.grains = c.cost.Grains()
	for _, group := range c.rivals.flying {
		c.grains += admission.Grains(group.count) * group.cost.Grains()
	}
	return &c
}

// WithoutHolds returns the candidate for asking what is really short, as
// preemption must.
func (c *Candidate) WithoutHolds() *Candidate {
	free := *c
	free.holdsEnd, free.rivals, free.deniedOn = time.Time{}, rivals{}, nil
	return &free
}

func (c *Candidate) mayHold() bool { return !c.exempt && c.now.Before(c.holdsEnd) }

// yieldsTo reports whether the candidate waits on a node for a pod of some
// priority. It does not give up room that it preempted for: the pod asking is
// likely its victim's replacement, and it would have to preempt again.
func (c *Candidate) yieldsTo(priority int32, nodeName string) bool {
	return priority >= c.priority || !c.nominatedTo(nodeName)
}

func (c *Candidate) nominatedTo(nodeName string) bool {
	return c.pod.Status.NominatedNodeName == nodeName
}
