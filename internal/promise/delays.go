package promise

// BoundedDelay has two parts. The holds of the plugin and of the gate delay a pod by at
// most MaxHold in total. And nothing of ours keeps a bystander waiting for longer than that.
//
// A bystander is a pod whose workload was never at risk, and for which some node has ample
// room. Time does not count while a fault slows the scheduler under stock too.

import (
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/preadmit/preadmit/internal/marks"
)

// These are the words that the manual gives for a pod's PodScheduled condition.
const (
	gateDenied    = "preadmit keeps this pod off node "
	pluginHolds   = "node(s) on hold"
	pluginRefuses = "node(s) would reject a pod with "
)

// refusedForVisibleRoom matches the plugin's refusals for room that pods in the API take.
var refusedForVisibleRoom = regexp.MustCompile(regexp.QuoteMeta(pluginRefuses) + `OutOf\w+(\.|, \d| once a nominated|$)`)

// delay is how we have kept one unbound pod waiting.
type delay struct {
	// kept is the current spell in which our word on it is the last, or nil. held is the same for a hold of the plugin.
	kept, held *spell
	// heldFor is the total of the holds that have ended.
	heldFor time.Duration
	// gateHolds counts the gate's. The last was at lastGateHold, and cost at most lastGateHoldCost.
	gateHolds                      int
	lastGateHold, lastGateHoldCost time.Duration
}

type spell struct{ since time.Duration }

// followDelay takes a pod's last version, or nil.
func (c *Checker) followDelay(p *pod, old *v1.Pod) {
	said := lastWordOn(p.Pod)
	if p.isWaiting() && old != nil && said == lastWordOn(old) {
		return
	}
	isHeld := p.isWaiting() && strings.Contains(said, pluginHolds)
	isRefused := strings.Contains(said, pluginRefuses)
	if isRefused && !refusedForVisibleRoom.MatchString(said) {
		c.atRisk.Insert(p.workload())
	}
	c.setHeld(p, isHeld)
	c.setKept(p, p.isWaiting() && (isHeld || isRefused || said == marks.ParkingGate || strings.Contains(said, gateDenied)))
}

func lastWordOn(object *v1.Pod) string {
	if marks.IsParked(object) {
		return marks.ParkingGate
	}
	if _, scheduled := podutil.GetPodCondition(&object.Status, v1.PodScheduled); scheduled != nil {
		return scheduled.Message
	}
	return ""
}

// followReview is for a binding of an unbound pod.
func (c *Checker) followReview(p *pod, r Review) {
	c.setHeld(p, false)
	p.heldFor += min(c.now-p.lastGateHold, p.lastGateHoldCost)
	p.lastGateHoldCost = 0
	switch r.Outcome {
	case marks.Held:
		c.chargeGateHold(p)
	case marks.Denied:
		// Any other denial rests on a prediction, which may be right although the kubelet would admit the pod now.
		isWrong := r.Reason == "Occupied" && c.node(r.Node).roomSince(p, isAmple) != never || r.Reason == "Unsupported" && r.WouldRun
		if !isWrong {
			c.atRisk.Insert(p.workload())
		}
	case marks.LetThrough:
		c.atRisk.Insert(p.workload())
	}
	c.setKept(p, r.Outcome == marks.Held || r.Outcome == marks.Denied)
}

// chargeGateHold counts the backoff that the denial causes, and so is the same however slow the scheduler is.
func (c *Checker) chargeGateHold(p *pod) {
	const longestBackoff = 10 * time.Second
	p.lastGateHold = c.now
	p.lastGateHoldCost = min(time.Second<<min(p.gateHolds, 4), longestBackoff)
	p.gateHolds++
	if total := p.heldFor + p.lastGateHoldCost; total > c.limits.MaxHold {
		c.violate(BoundedDelay, p.String(), "is held for %v in total, of which %d holds are the gate's", total.Round(time.Millisecond), p.gateHolds)
	}
}

func (c *Checker) setHeld(p *pod, isHeld bool) {
	switch {
	case !isHeld && p.held != nil:
		p.heldFor += max(c.now-c.startOf(p.held, p, fits)-c.limits.Slack, 0)
		p.held = nil
	case isHeld && p.held == nil:
		current := &spell{since: c.now}
		p.held = current
		due := func() (time.Duration, bool) {
			return c.startOf(current, p, fits) + c.limits.MaxHold - min(p.heldFor, c.limits.MaxHold) + c.limits.Slack, p.held == current
		}
		c.expect(due, func() { c.violate(BoundedDelay, p.String(), "has been held for over %v in total", c.limits.MaxHold) })
	}
}

// startOf returns when a spell began to delay a pod. That needs a node with room, because
// a scheduler whose watch is behind can leave an outdated message on a pod that has none.
func (c *Checker) startOf(s *spell, p *pod, room roomTest) time.Duration {
	roomSince := c.now
	for _, n := range c.nodes {
		roomSince = min(roomSince, n.roomSince(p, room))
	}
	return max(s.since, c.schedulingCalmFrom, roomSince)
}

func (c *Checker) setKept(p *pod, isKept bool) {
	if !isKept {
		p.kept = nil
		return
	}
	if p.kept != nil || dependsOnOtherPods(p.Pod) {
		return
	}
	current := &spell{since: c.now}
	p.kept = current
	due := func() (time.Duration, bool) {
		if p.kept != current || c.atRisk.Has(p.workload()) {
			return 0, false
		}
		return c.startOf(current, p, isAmple) + c.limits.MaxHold + c.limits.Slack, true
	}
	c.expect(due, func() {
		c.violate(BoundedDelay, p.String(), "was never at risk, and has been kept waiting for over %v beside a node with ample room", c.limits.MaxHold)
	})
}

// dependsOnOtherPods is true if a node with room may still be wrong for the pod.
func dependsOnOtherPods(object *v1.Pod) bool {
	spec := &object.Spec
	hasAffinity := spec.Affinity != nil && (spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity != nil)
	hasClaim := slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil })
	return hasAffinity || hasClaim || len(spec.TopologySpreadConstraints) > 0 || spec.SchedulingGroup != nil || len(schedutil.GetHostPorts(object)) > 0
}

// roomTest compares a request with what is free of one resource.
type roomTest func(request, free, allocatable int64) bool

func fits(request, free, _ int64) bool { return request <= free }

// isAmple wants the pod to leave room for another of its size, and a quarter of the node.
func isAmple(request, free, allocatable int64) bool {
	return request+max(request, allocatable/4) <= free
}

// roomSince returns since when the node has had room for the pod, or never if it has none now.
func (n *node) roomSince(p *pod, room roomTest) time.Duration {
	hasRoom := func(requested amounts) bool {
		for name, request := range p.requests {
			if !room(request, n.allocatable(name)-requested[name], n.allocatable(name)) {
				return false
			}
		}
		return true
	}
	if n.object == nil || !n.isOpenTo(p.Pod) || !hasRoom(amounts{}) {
		return never
	}
	since := never
	for _, l := range slices.Backward(n.levels) {
		if !hasRoom(l.requested) {
			return max(since, n.changedAt)
		}
		since = l.at
	}
	return n.changedAt
}

func (n *node) isOpenTo(object *v1.Pod) bool {
	keepsOff := func(taint *v1.Taint) bool { return taint.Effect != v1.TaintEffectPreferNoSchedule }
	_, isTainted := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, n.object.Spec.Taints, object.Spec.Tolerations, keepsOff, true)
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(object).Match(n.object) // a term that cannot be parsed matches nothing
	return matches && !isTainted && !n.object.Spec.Unschedulable
}
