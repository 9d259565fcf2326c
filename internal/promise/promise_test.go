package promise_test

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/internal/promise"
)

// history starts with a node "a" of 4 CPUs, and a gate whose leader is "first". Its faults have long passed.
type history struct {
	*promise.Checker
	now time.Duration
	// leader renews the Lease as time passes, unless it is empty.
	leader, lastLeader string
	termStart          metav1.MicroTime
}

func newHistory() *history {
	h := &history{Checker: promise.New(promise.Limits{GateLease: "gate", MaxHold: 5 * time.Second, Lag: time.Second, Slack: time.Second, KnowsEveryFault: true})}
	h.addNode("a")
	h.lead("first")
	h.pass(time.Hour)
	return h
}

func (h *history) addNode(name string) {
	h.SetNode(st.MakeNode().Name(name).Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "4", v1.ResourcePods: "110"}).Obj())
}

func (h *history) lead(identity string) {
	h.leader = identity
	h.lastLeader = identity
	h.termStart = metav1.NewMicroTime(time.Unix(0, 0).Add(h.now))
	h.pass(0)
}

func (h *history) pass(length time.Duration) {
	h.now += length
	h.Advance(h.now)
	if h.leader != "" {
		h.SetLease(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "gate"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(h.leader), LeaseDurationSeconds: new(int32(10)), AcquireTime: new(h.termStart)},
		})
	}
}

func pod(name, cpu string) *st.PodWrapper {
	return st.MakePod().Name(name).UID(name).Req(map[v1.ResourceName]string{v1.ResourceCPU: cpu}).Phase(v1.PodPending)
}

func (h *history) review(p *st.PodWrapper, outcome marks.Outcome, reason string) {
	h.Reviewed(promise.Review{Pod: p.Obj(), Node: "a", Outcome: outcome, Reason: reason, Identity: h.lastLeader})
}

func (h *history) create(p *st.PodWrapper) *st.PodWrapper {
	h.SetPod(p.DeepCopy())
	return p
}

// bind binds a pod of 3 CPUs.
func (h *history) bind(name string, outcome marks.Outcome) *st.PodWrapper {
	p := h.create(pod(name, "3"))
	h.review(p, outcome, "")
	return h.create(p.Node("a"))
}

func (h *history) fail(p *st.PodWrapper, reason, message string) {
	p.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: reason, Message: message}
	h.create(p)
}

func (h *history) reject(p *st.PodWrapper) { h.fail(p, "OutOfcpu", "Pod was rejected: no room") }

func (h *history) say(p *st.PodWrapper, message string) {
	p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Message: message}}
	h.create(p)
}

func (h *history) write(identity, resource, patch string) {
	h.Wrote(promise.Write{Lease: "gate", Identity: identity, Resource: resource, Object: types.NamespacedName{Name: "p"}, Patch: []byte(patch)})
}

func (h *history) nominate() {
	p := h.create(pod("p", "1"))
	h.write("first", "pods/status", `{"status": {"nominatedNodeName": "a"}}`)
	h.create(p.NominatedNodeName("a"))
}

func parked(name string) *st.PodWrapper {
	return pod(name, "5").SchedulingGates([]string{marks.ParkingGate})
}

const (
	onHold  = "1 node(s) on hold against OutOfcpu"
	refused = "1 node(s) would reject a pod with "
)

func TestEachInvariantFailsJustWhenItShould(t *testing.T) {
	const none promise.Invariant = ""
	for _, test := range []struct {
		name string
		want promise.Invariant
		play func(*history)
	}{
		{name: "two allowed pods collide", want: promise.NoPreventableRejection, play: func(h *history) {
			h.bind("p", marks.Allowed)
			h.reject(h.bind("q", marks.Allowed))
		}},
		{name: "an unjudged pod has just taken the room", want: none, play: func(h *history) {
			h.bind("p", marks.Unjudged)
			h.reject(h.bind("q", marks.Allowed))
		}},
		{name: "the leader had time to see that pod", want: promise.NoPreventableRejection, play: func(h *history) {
			h.bind("p", marks.Unjudged)
			h.pass(2 * time.Second)
			h.reject(h.bind("q", marks.Allowed))
		}},
		{name: "two allowed pods want one host port", want: promise.NoPreventableRejection, play: func(h *history) {
			var last *st.PodWrapper
			for _, name := range []string{"p", "q"} {
				last = h.create(pod(name, "1").HostPort(80))
				h.review(last, marks.Allowed, "")
				h.create(last.Node("a"))
			}
			h.fail(last, "NodePorts", "Pod was rejected: the port is taken")
		}},
		{name: "the API showed room", want: none, play: func(h *history) { h.reject(h.bind("q", marks.Allowed)) }},
		{name: "a leader crashed before it could list a binding", want: none, play: func(h *history) {
			p := h.create(pod("p", "3"))
			h.review(p, marks.Allowed, "")
			h.pass(time.Millisecond)
			h.lead("second")
			h.bind("q", marks.Allowed)
			h.reject(h.create(p.Node("a")))
		}},
		{name: "a new node's static pod was to be expected", want: promise.NoPreventableRejection, play: func(h *history) {
			h.DeleteNode("a")
			h.addNode("old")
			h.create(pod("proxy-old", "2").Node("old").Annotation(v1.MirrorPodAnnotationKey, "hash"))
			h.pass(time.Minute)
			h.addNode("a")
			h.reject(h.bind("q", marks.Allowed))
		}},
		{name: "a kubelet evicts for an allowed critical pod", want: promise.NoPreventableRejection, play: func(h *history) {
			victim := h.bind("p", marks.Allowed)
			critical := h.create(pod("q", "3").Priority(2000000000))
			h.review(critical, marks.Allowed, "")
			h.create(critical.Node("a"))
			h.fail(victim, "Preempting", "")
		}},
		{name: "the plugin holds a pod for maxHold", want: none, play: func(h *history) {
			p := h.create(pod("p", "3"))
			h.say(p, onHold)
			h.pass(5 * time.Second)
			h.create(p.Node("a"))
			h.pass(time.Minute)
		}},
		{name: "it holds one for longer", want: promise.BoundedDelay, play: func(h *history) {
			h.say(h.create(pod("p", "3")), onHold)
			h.pass(7 * time.Second)
		}},
		{name: "the scheduler is down meanwhile", want: none, play: func(h *history) {
			h.say(h.create(pod("p", "3")), onHold)
			h.Fault(h.now+time.Minute, true)
			h.pass(time.Minute)
		}},
		{name: "the gate holds a pod after the plugin has", want: promise.BoundedDelay, play: func(h *history) {
			p := h.create(pod("p", "3"))
			h.say(p, onHold)
			h.pass(5500 * time.Millisecond)
			h.review(p, marks.Held, "Settling")
		}},
		{name: "the gate holds a pod a third time", want: promise.BoundedDelay, play: func(h *history) {
			p := h.create(pod("p", "3"))
			for range 3 {
				h.review(p, marks.Held, "Settling")
				h.pass(2 * time.Second)
			}
		}},
		{name: "a bystander is refused beside ample room", want: promise.BoundedDelay, play: func(h *history) {
			h.say(h.create(pod("p", "100m")), refused+"OutOfcpu. More")
			h.pass(7 * time.Second)
		}},
		{name: "a bystander is denied beside ample room", want: promise.BoundedDelay, play: func(h *history) {
			h.review(h.create(pod("p", "100m")), marks.Denied, "Occupied")
			h.pass(7 * time.Second)
		}},
		{name: "a pod at risk waits", want: none, play: func(h *history) {
			h.say(h.create(pod("p", "100m")), refused+"SysctlForbidden. More")
			h.review(h.create(pod("q", "100m")), marks.Denied, "Unsupported")
			h.pass(time.Hour)
		}},
		{name: "a standby writes", want: promise.OneWriter, play: func(h *history) { h.write("second", "jobs", "") }},
		{name: "the leader writes to a Node", want: promise.OneWriter, play: func(h *history) { h.write("first", "nodes", "") }},
		{name: "it writes 200 times in each second", want: none, play: func(h *history) {
			for range 1000 {
				h.write("first", "jobs", "")
				h.pass(5 * time.Millisecond)
			}
		}},
		{name: "it writes more", want: promise.OneWriter, play: func(h *history) {
			for range 201 {
				h.write("first", "jobs", "")
			}
		}},
		{name: "a pod is denied after the Lease has run out", want: promise.StockWhenDown, play: func(h *history) {
			h.leader = ""
			h.pass(10 * time.Second)
			h.review(h.create(pod("p", "5")), marks.Denied, "Occupied")
		}},
		{name: "the gate fails open long after the last fault", want: promise.Recovery, play: func(h *history) {
			h.review(h.create(pod("p", "1")), marks.Unjudged, "stale")
			h.review(h.create(pod("q", "1")), marks.Unjudged, "stale")
		}},
		{name: "a pod is denied a node that could run it", want: promise.BoundedDelay, play: func(h *history) {
			h.Reviewed(promise.Review{Pod: h.create(pod("p", "1")).Obj(), Node: "a", Outcome: marks.Denied, Reason: "Unsupported", Identity: "first", WouldRun: true})
			h.pass(7 * time.Second)
		}},
		{name: "a nomination stays", want: promise.Recovery, play: func(h *history) {
			h.nominate()
			h.pass(17 * time.Second)
		}},
		{name: "it stays while the gate is down", want: none, play: func(h *history) {
			h.nominate()
			h.Fault(h.now+time.Minute, false)
			h.pass(time.Minute)
		}},
		{name: "a placeholder stays, even while the gate is down", want: promise.Recovery, play: func(h *history) {
			h.create(pod("p", "1").Label(marks.StandInLabel, marks.Placeholder))
			h.Fault(h.now+time.Hour, false)
			h.pass(62 * time.Second)
		}},
		{name: "the parking webhook stays for a parked pod", want: none, play: func(h *history) {
			h.SetParkingWebhook(true)
			h.create(parked("p"))
			h.pass(time.Hour)
		}},
		{name: "it stays after that pod has gone", want: promise.Recovery, play: func(h *history) {
			h.SetParkingWebhook(true)
			h.create(parked("p"))
			h.DeletePod("p")
			h.pass(62 * time.Second)
		}},
		{name: "a pod stays parked after an uninstall", want: promise.Recovery, play: func(h *history) {
			h.create(parked("p"))
			h.Uninstalled()
			h.pass(62 * time.Second)
		}},
		{name: "a pod that fits never runs", want: promise.Recovery, play: func(h *history) {
			h.create(pod("p", "1"))
			h.pass(3 * time.Minute)
			h.Fits("p", "a")
		}},
	} {
		h := newHistory()
		test.play(h)
		var got promise.Invariant
		for _, violation := range h.Violations() {
			got += violation.Invariant
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %q", test.name, fmt.Sprint(h.Violations()), test.want)
		}
	}
}
