package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// history is a ledger with the events that made it, and a scheduler's cache beside it.
type history struct {
	*world
	*rand.Rand
	events []func(*Ledger)

	nodes       map[string]*v1.Node
	pods        map[types.UID]*v1.Pod
	generations map[string]int64
	changes     int64
}

func newHistory(t *testing.T, seed uint64) *history {
	t.Helper()
	return &history{
		world: newWorld(t, ""), Rand: rand.New(rand.NewPCG(seed, 0)),
		nodes: map[string]*v1.Node{}, pods: map[types.UID]*v1.Pod{}, generations: map[string]int64{},
	}
}

func (h *history) happen(event func(l *Ledger, now time.Time)) {
	now := h.now
	h.events = append(h.events, func(l *Ledger) { event(l, now) })
	event(h.Ledger, now)
}

// afresh has had every event, and has never been asked anything.
func (h *history) afresh() *Ledger {
	l := newWorld(h.T, "").Ledger
	for _, event := range h.events {
		event(l)
	}
	return l
}

func (h *history) touch(node string) {
	h.changes++
	h.generations[node] = h.changes
}

func (h *history) view(node string) View {
	var pods []*v1.Pod
	for _, uid := range slices.Sorted(maps.Keys(h.pods)) {
		if h.pods[uid].Spec.NodeName == node {
			pods = append(pods, h.pods[uid])
		}
	}
	return View{Node: h.nodes[node], Pods: slices.Values(pods), Generation: h.generations[node]}
}

func (h *history) drawPod(name string) *st.PodWrapper {
	pod := makePod(name, 50*h.IntN(h.IntN(12)+1)).Priority(int32(h.IntN(2)))
	pod.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = *resource.NewQuantity(h.Int64N(1<<30), resource.BinarySI)
	switch h.IntN(12) {
	case 0:
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}}
	case 1:
		pod.Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("150m")})
	case 2:
		pod.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: somaxconn}}}
	}
	return pod
}

func (h *history) setPod(pod *st.PodWrapper) {
	if old := h.pods[pod.GetUID()]; old != nil {
		h.touch(old.Spec.NodeName)
	}
	h.pods[pod.GetUID()] = pod.Obj()
	h.touch(pod.Spec.NodeName)
	h.happen(func(l *Ledger, now time.Time) { l.SetPod(pod.Obj(), now) })
}

// update is of a bound pod. The generation stays, so that the ledger itself must notice what matters.
func (h *history) update(pod *st.PodWrapper) {
	switch h.IntN(4) {
	case 0:
		pod.Status.AllocatedResources = v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(100*h.Int64N(10), resource.DecimalSI)}
		pod.Status.Resources = &v1.ResourceRequirements{Requests: pod.Status.AllocatedResources}
	case 1:
		pod.DeletionTimestamp = new(metav1.NewTime(h.now.Add(time.Minute)))
	default:
		pod.StartTime(metav1.NewTime(h.now))
	}
	h.pods[pod.GetUID()] = pod.Obj()
	h.happen(func(l *Ledger, now time.Time) { l.SetPod(pod.Obj(), now) })
}

// reserveAlike books a pod if it fits, and compares the answer with a fresh ledger's.
func (h *history) reserveAlike(pod *st.PodWrapper, node string) {
	h.setPod(pod)
	var answers []string
	reserve := func(l *Ledger, now time.Time) {
		tight, refusal := l.Reserve(l.Begin(pod.Obj(), admission.NewPod(pod.Obj()), now), node, now)
		answers = append(answers, fmt.Sprint(tight, " ", describe(refusal)))
	}
	reserve(h.afresh(), h.now)
	h.happen(reserve)
	if answers[0] != answers[1] {
		h.Fatalf("Reserve on %s:\n got %s\nwant %s", node, answers[1], answers[0])
	}
	if strings.HasSuffix(answers[0], "admitted") {
		h.pods[pod.GetUID()] = on(pod, node).Obj()
		h.touch(node)
	}
}

func (h *history) step(i int) {
	node := fmt.Sprint("n", h.IntN(6))
	pod := h.drawPod(fmt.Sprint("pod", i))
	set := fmt.Sprint("agent", h.IntN(2))
	var old *st.PodWrapper
	if uids := slices.Sorted(maps.Keys(h.pods)); len(uids) > 0 {
		old = &st.PodWrapper{Pod: *h.pods[uids[h.IntN(len(uids))]].DeepCopy()}
	}
	kind := h.IntN(26)
	switch {
	case kind < 4:
		object := makeNode(node).Label(poolKey, fmt.Sprint(h.IntN(2))).
			Capacity(map[v1.ResourceName]string{v1.ResourceCPU: fmt.Sprint(1 + 3*h.IntN(2)), v1.ResourceMemory: "16Gi", v1.ResourcePods: "30"}).Obj()
		age := time.Duration(h.IntN(2)) * time.Hour
		if h.nodes[node] != nil {
			age = 0
		}
		h.nodes[node] = object
		h.touch(node)
		h.happen(func(l *Ledger, now time.Time) { l.SetNode(object, now.Add(-age)) })
	case kind == 4:
		delete(h.nodes, node)
		h.happen(func(l *Ledger, now time.Time) { l.ForgetNode(node, now) })
	case kind == 5:
		object := &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: set, UID: types.UID(set), Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "1"}},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: int32(h.IntN(3))},
		}
		h.happen(func(l *Ledger, now time.Time) { l.SetDaemonSet(object, pod.Obj(), now) })
	case kind == 6:
		h.happen(func(l *Ledger, now time.Time) { l.ForgetDaemonSet(types.UID(set), now) })
	case kind == 7:
		h.setPod(daemonPod(set, node, 100+50*h.IntN(3)).UID(pod.GetName()))
	case kind == 8:
		h.setPod(mirrorPod(pod.GetName(), node, 100).Name("proxy-" + node).UID("proxy-" + node))
	case kind < 11:
		h.setPod(pod.Node(node))
	case kind < 14:
		h.setPod(pod.SchedulerName("other"))
	case kind == 14:
		h.setPod(unschedulable(pod.SchedulerName("other"), "Insufficient cpu").NominatedNodeName([]string{"", node}[h.IntN(2)]))
	case kind == 15 && i%2 == 0:
		h.reserveAlike(pod, node)
	case kind == 15:
		h.setPod(pod)
		h.happen(func(l *Ledger, now time.Time) {
			l.ReserveAnyway(l.Begin(pod.Obj(), admission.NewPod(pod.Obj()), now), node, now)
		})
		h.pods[pod.GetUID()] = on(pod, node).Obj()
		h.touch(node)
	case kind < 19 && old != nil:
		if old.Spec.NodeName == "" {
			h.setPod(old.Node(node))
		} else {
			h.update(old)
		}
	case kind < 22 && old != nil:
		delete(h.pods, old.GetUID())
		h.touch(old.Spec.NodeName)
		h.happen(func(l *Ledger, now time.Time) { l.LosePod(old.GetUID(), now) })
		failure := h.failure(old, old.Spec.NodeName, "OutOfcpu", outOfCPU(100, 900))
		if old.Spec.SecurityContext != nil {
			failure = h.failure(old, old.Spec.NodeName, "SysctlForbidden", forbidden(somaxconn))
		}
		if h.IntN(2) == 0 {
			h.happen(func(l *Ledger, now time.Time) { l.Fail(failure, now) })
		}
	default:
		h.pass([]time.Duration{100 * time.Millisecond, time.Second, 4 * time.Second, 40 * time.Second}[h.IntN(4)])
	}
}

func describe(r *judge.Refusal) string {
	if r == nil {
		return "admitted"
	}
	return fmt.Sprint(r.Cause, " until ", r.Until, ": ", r.Detail())
}

// The running ledger answers as Filter asks, from its cache. The fresh one draws every statement.
func TestARunningLedgerAnswersAsAFreshOneDoes(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(80) {
		h := newHistory(t, seed)
		for step := range 80 {
			h.step(step)
			fresh := h.afresh()
			pod := h.drawPod("candidate").Obj()
			running := h.Begin(pod, admission.NewPod(pod), h.now)
			again := fresh.Begin(pod, admission.NewPod(pod), h.now)
			for _, node := range slices.Sorted(maps.Keys(h.nodes)) {
				view := h.view(node)
				path := "surely fits"
				var got *judge.Refusal
				if statement := h.Recall(running, view.Generation); statement == nil {
					got = h.Draw(view, h.now).Judge(running)
					path = "drawn"
				} else if !h.SurelyFits(running, view.Generation) {
					got = statement.Judge(running)
					path = "recalled"
				}
				view.Generation = 0
				if want := fresh.Draw(view, h.now).Judge(again); describe(got) != describe(want) {
					t.Fatalf("seed %d, step %d, %s, %s:\n got %s\nwant %s", seed, step, node, path, describe(got), describe(want))
				}
				seen[path]++
				if got != nil {
					seen[got.Cause.String()]++
				}
			}
		}
	}
	for _, kind := range []string{
		"surely fits", "recalled", "drawn", "Occupied", "Owed", "OwedToLowerPriority", "OtherScheduler", "Settling", "Learned", "Unseen", "Preemptor", "Displaced",
	} {
		if seen[kind] < 5 {
			t.Errorf("only %d cases were %q; the generator no longer covers it", seen[kind], kind)
		}
	}
}

// Whenever a fresh ledger would admit a waiting pod, the running one is about to wake it.
func TestAWaitingPodIsWokenAsSoonAsAFreshLedgerWouldAdmitIt(t *testing.T) {
	woken := 0
	for seed := range uint64(80) {
		h := newHistory(t, seed)
		pod := h.drawPod("waiter").Req(map[v1.ResourceName]string{v1.ResourceCPU: "600m"}).Obj()
		refusedOn := []string(nil)
		h.happen(func(l *Ledger, now time.Time) { l.SetPod(pod, now) })
		for step := range 80 {
			h.step(step)
			// The alarm rings at every deadline so far, and for the review of this event.
			h.pass(100 * time.Millisecond)
			due := false
			if next := h.NextDue(); !next.IsZero() && !next.After(h.now) {
				due = len(h.Due(h.now)) > 0
			}
			if fresh := h.afresh(); !due {
				for _, node := range refusedOn {
					if h.nodes[node] != nil && fresh.Draw(h.view(node), h.now).Judge(fresh.Begin(pod, admission.NewPod(pod), h.now)) == nil {
						t.Fatalf("seed %d, step %d: the pod would be admitted on %s, and sleeps until %v", seed, step, node, h.NextDue())
					}
				}
			} else {
				woken++
			}
			if due || len(refusedOn) == 0 {
				refusedOn = nil
				c := h.Begin(pod, admission.NewPod(pod), h.now)
				for _, node := range slices.Sorted(maps.Keys(h.nodes)) {
					if refusal := h.Draw(h.view(node), h.now).Judge(c); refusal != nil {
						h.Wait(c, refusal)
						refusedOn = append(refusedOn, node)
					}
				}
			}
		}
	}
	if woken < 100 {
		t.Errorf("only %d pods were woken; the generator no longer covers it", woken)
	}
}

func TestNothingIsLeftOnceEveryObjectIsGone(t *testing.T) {
	for seed := range uint64(100) {
		h := newHistory(t, seed)
		for step := range 100 {
			h.step(step)
			for node := range h.nodes {
				h.try(makePod("waiter", 600), node)
			}
		}
		for _, uid := range append(slices.Collect(maps.Keys(h.pods)), "waiter") {
			h.ForgetPod(uid, h.now)
		}
		for node := range h.nodes {
			h.ForgetNode(node, h.now)
		}
		h.ForgetDaemonSet("agent0", h.now)
		h.ForgetDaemonSet("agent1", h.now)
		h.pass(time.Hour)
		s := h.state
		rivals := h.rivals.Forecast(h.state, ours, h.now)
		left := [...]int{len(s.Nodes), len(s.Sorted), len(s.Pods), len(s.Reservations), len(s.DaemonSets), len(h.cache.byNode), len(h.Due(h.now))}
		if left != [7]int{} || rivals.AnyUnschedulable || !h.NextDue().IsZero() || h.Balance(h.now) != (Balance{}) {
			t.Fatalf("seed %d: nodes, sorted nodes, pods, reservations, DaemonSets, statements and waits left: %v", seed, left)
		}
	}
}

func TestAKubeletsYesEndsAHoldThatTheCacheHas(t *testing.T) {
	w := newWorld(t, `{"poolLabels": []}`) // a pool's news touches all its nodes anyway
	node := makeNode("n")
	w.longUp(node)
	w.reserve(sysctlPod("probe", somaxconn), "n")
	probe := sysctlPod("probe", somaxconn).Node("n")
	next := sysctlPod("next", somaxconn).Obj()
	w.see(probe)
	candidate := w.Begin(next, admission.NewPod(next), w.now)
	if refusal := w.Draw(View{Node: node.Obj(), Pods: slices.Values([]*v1.Pod{probe.Obj()}), Generation: 1}, w.now).Judge(candidate); refusal == nil {
		t.Fatal("the second pod does not wait for the first")
	}
	w.see(sysctlPod("probe", somaxconn).Node("n").StartTime(metav1.NewTime(w.now)))
	if statement := w.Recall(candidate, 1); statement != nil && statement.Judge(candidate) != nil {
		t.Error("it still waits once the first is admitted")
	}
}

func TestAPodThatIsGivenAnotherNodeCountsOnlyThere(t *testing.T) {
	w := newWorld(t, "")
	w.longUp(makeNode("a"))
	w.longUp(makeNode("b"))
	w.see(makePod("moved", 800).Node("a"))
	w.see(makePod("moved", 800).Node("b"))
	w.expect(makePod("next", 800), "a", admitted)
	w.expect(makePod("next", 800), "b", claims.Occupied)
}

// The state keeps three sums beside its pods. Each must equal what the pods add up to.
func TestTheRollTheBooksAndTheMirrorCountsMatchThePods(t *testing.T) {
	withMirrors := 0
	for seed := range uint64(40) {
		h := newHistory(t, seed)
		for step := range 80 {
			h.step(step)
			mirrors := map[state.Pool]int{}
			for _, n := range h.state.Sorted {
				mirrors[n.Pool] += len(n.Mirrors)
				if diff := cmp.Diff(sumOfBound(n), sumOfCaches(n)); diff != "" {
					t.Fatalf("seed %d, step %d, %s (-pods +caches):\n%s", seed, step, n.Name, diff)
				}
			}
			for pool, count := range mirrors {
				want := count > 0 || len(h.state.Remembered(pool)) > 0
				if got := h.state.MayRunStaticPods(pool); got != want {
					t.Fatalf("seed %d, step %d: pool %v has %d mirror pods, and MayRunStaticPods is %t", seed, step, pool.Value(), count, got)
				}
				withMirrors += count
			}
		}
	}
	if withMirrors == 0 {
		t.Error("no pool had a mirror pod; the generator no longer covers it")
	}
}

type nodeSum struct {
	Pods map[string]time.Time
	Used map[v1.ResourceName]int64
}

func usedIn(books *admission.Node) map[v1.ResourceName]int64 {
	used := map[v1.ResourceName]int64{}
	for _, name := range []v1.ResourceName{v1.ResourcePods, v1.ResourceCPU, v1.ResourceMemory} {
		used[name] = books.Used(name)
	}
	return used
}

func sumOfBound(n *state.Node) nodeSum {
	pods := map[string]time.Time{}
	books := n.Empty
	for _, p := range n.Bound {
		pods[fmt.Sprintf("%s at %p", p.UID, p.Resident)] = p.PlacedAt
		books.AddBound(p.Cost)
	}
	return nodeSum{Pods: pods, Used: usedIn(&books)}
}

func sumOfCaches(n *state.Node) nodeSum {
	pods := map[string]time.Time{}
	for _, entry := range n.Roll {
		pods[fmt.Sprintf("%s at %p", entry.Resident.UID, entry.Resident)] = entry.PlacedAt
	}
	return nodeSum{Pods: pods, Used: usedIn(n.Books)}
}

func TestANodeWhoseRowOfTheCacheIsFullIsStillJudged(t *testing.T) {
	w := newWorld(t, "")
	web := makePod("web", 600).Obj()
	candidate := w.Begin(web, admission.NewPod(web), w.now)
	for i := range cacheColumns + 1 {
		w.longUp(makeNode(fmt.Sprint("n", i)))
	}
	for i := range int64(cacheColumns + 1) {
		node := makeNode(fmt.Sprint("n", i))
		filler := makePod(fmt.Sprint("filler", i), 600).Node(node.GetName())
		w.see(filler)
		generation := 1 + i*cacheRows
		view := View{Node: node.Obj(), Pods: slices.Values([]*v1.Pod{filler.Obj()}), Generation: generation}
		if refusal := w.Draw(view, w.now).Judge(candidate); refusal == nil || refusal.Node != node.GetName() {
			t.Errorf("%s: got %+v", node.GetName(), refusal)
		}
		if cached := w.Recall(candidate, generation) != nil; cached != (i < cacheColumns) {
			t.Errorf("%s: cached is %t", node.GetName(), cached)
		}
	}
}
