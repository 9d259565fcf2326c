package gate_test

// For a few pods, a sample of delays is not needed. These tests try every order in
// which their writes can be reviewed, stored, and shown to the gate by its watch.
// A kubelet judges each pod as it lands and reports at once, which is when overhead costs most.

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/internal/promise"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/gate"
	"github.com/preadmit/preadmit/simulator/trace"
)

var largeRaces = flag.Bool("large-races", false, "also try every order of the races that have tens of thousands")

// move is something that may happen next.
type move struct {
	name string
	// asks says that it calls the gate. Once no call can follow, what the gate sees no longer matters.
	asks bool
	make func()
}

// race is a world whose events wait to be chosen.
type race struct {
	*world
	moves []move
	// unseen has the events that the first leader's watch of pods has yet to show.
	unseen []func()
	// unanswered counts the calls that the gate is delaying.
	unanswered int
	history    []string
}

// send offers a write's review, and once that is allowed, its storing. otherwise follows a denial.
func (r *race) send(name string, review func(answer func(error)), store func() error, otherwise func()) {
	onAnswer := func(denial error) {
		r.unanswered--
		if denial != nil {
			otherwise()
			return
		}
		r.moves = append(r.moves, move{name: "store " + name, make: func() { r.engine.Fail(store()) }})
	}
	r.moves = append(r.moves, move{name: "review " + name, asks: true, make: func() {
		r.unanswered++
		if r.api.Webhook == nil {
			onAnswer(nil)
		} else {
			review(onAnswer)
		}
	}})
}

// bind has a scheduler that sees nothing try each node in turn.
func (r *race) bind(name string, nodes ...string) {
	if len(nodes) == 0 {
		return
	}
	p := r.pod(name)
	review := func(answer func(error)) { r.gate.ReviewBinding(p, nodes[0], answer) }
	store := func() error { return r.api.Bind(engine.KeyOf(p), p.UID, nodes[0]) }
	r.send(name+" on "+nodes[0], review, store, func() { r.bind(name, nodes[1:]...) })
}

// write sends a pod that has its nodeName, which is new or resized.
func (r *race) write(document *v1.Pod) {
	p := document.DeepCopy()
	p.UID = types.UID(p.Name)
	review := r.gate.ReviewCreation
	if old := r.pod(p.Name); old != nil {
		p.UID = old.UID
		p.Generation = old.Generation + 1
		review = r.gate.ReviewResize
	}
	r.send(p.Name, func(answer func(error)) { review(p, answer) }, func() error { return r.api.Apply(p.DeepCopy()) }, func() {})
}

func (r *race) handOver() {
	r.moves = append(r.moves, move{name: "hand over", make: func() {
		r.gate.Strike(&trace.Fault{Kind: trace.Restart, For: trace.Duration(time.Hour)})
		r.pass(1100 * time.Millisecond) // the leader drains for half a second, and a standby looks at the Lease twice a second
		r.unseen = nil
	}})
}

// choices returns the names of what may happen next. The watch comes last.
func (r *race) choices() (names []string) {
	for _, m := range r.moves {
		names = append(names, m.name)
	}
	mayBeAsked := slices.ContainsFunc(r.moves, func(m move) bool { return m.asks })
	if len(r.unseen) > 0 && (mayBeAsked || r.unanswered > 0) {
		names = append(names, "the watch moves on")
	}
	return names
}

func (r *race) take(choice int) {
	r.history = append(r.history, r.choices()[choice])
	if choice < len(r.moves) {
		chosen := r.moves[choice]
		r.moves = slices.Delete(r.moves, choice, choice+1)
		chosen.make()
	} else {
		deliver := r.unseen[0]
		r.unseen = r.unseen[1:]
		deliver()
	}
	r.pass(3 * time.Millisecond) // a delayed answer is looked at every 2 ms
}

// eachOrder plays one race after another, depth first, until judge returns false. It returns how many it played.
func eachOrder(begin func() *race, judge func(*race) bool) (orders int) {
	var path []int
	for {
		r := begin()
		var widths []int
		for width := len(r.choices()); width > 0; width = len(r.choices()) {
			if len(path) == len(widths) {
				path = append(path, 0)
			}
			r.take(path[len(widths)])
			widths = append(widths, width)
		}
		orders++
		goesOn := judge(r)
		r.gate.Close()

		for len(path) > 0 && path[len(path)-1] == widths[len(path)-1]-1 {
			path = path[:len(path)-1]
		}
		if len(path) == 0 || !goesOn {
			return orders
		}
		path[len(path)-1]++
	}
}

func TestEveryOrderOfASmallRace(t *testing.T) {
	const sandboxed = "runtimeClassName: sandbox"
	bound := func(name, cpu string) *v1.Pod { return parse(t, pod(name, cpu, "nodeName: a"))[0].(*v1.Pod) }
	grown := bound("db", "3")
	debug := bound("debug", "2")
	for _, test := range []struct {
		name               string
		objects            []string
		start              func(*race)
		isLarge, handsOver bool
		// leastBound is how many of the schedulers' pods must get a node, since denying them all would pass too.
		leastBound int
	}{
		{
			name: "three pods want room for two", leastBound: 2,
			objects: []string{node("a"), pod("p", "2", ""), pod("q", "2", ""), pod("r", "2", "")},
			start: func(r *race) {
				r.bind("p", "a")
				r.bind("q", "a")
				r.bind("r", "a")
			},
		},
		{
			name: "two pods want one node, and there is another", leastBound: 2,
			objects: []string{node("a"), node("b"), pod("p", "3", ""), pod("q", "3", "")},
			start: func(r *race) {
				r.bind("p", "a", "b")
				r.bind("q", "a", "b")
			},
		},
		{
			name: "two pods fit only if the one with overhead comes last", leastBound: 1,
			objects: []string{node("a"), sandbox, pod("p", "1500m", sandboxed), pod("q", "2", "")},
			start: func(r *race) {
				r.bind("p", "a", "a", "a")
				r.bind("q", "a", "a", "a")
			},
		},
		{
			name: "a pod grows while two are bound", leastBound: 0,
			objects: []string{node("a"), pod("db", "1", "nodeName: a"), pod("p", "2", ""), pod("q", "1", "")},
			start: func(r *race) {
				r.write(grown)
				r.bind("p", "a")
				r.bind("q", "a")
			},
		},
		{
			name: "a pod with a nodeName comes while another is bound", leastBound: 1,
			objects: []string{node("a"), node("b"), pod("p", "3", "")},
			start: func(r *race) {
				r.write(debug)
				r.bind("p", "a", "b")
			},
		},
		{
			name: "the leader changes while two pods want one node", leastBound: 2, handsOver: true,
			objects: []string{node("a"), node("b"), pod("p", "3", ""), pod("q", "3", "")},
			start: func(r *race) {
				r.bind("p", "a", "b")
				r.bind("q", "a", "b")
			},
		},
		{
			name: "three pods want two nodes", leastBound: 2, isLarge: true,
			objects: []string{node("a"), node("b"), pod("p", "3", ""), pod("q", "3", ""), pod("r", "3", "")},
			start: func(r *race) {
				r.bind("p", "a", "b")
				r.bind("q", "a", "b")
				r.bind("r", "b", "a")
			},
		},
		{
			name: "three pods, of which two have overhead", leastBound: 2, isLarge: true,
			objects: []string{node("a"), sandbox, pod("p", "500m", sandboxed), pod("q", "500m", sandboxed), pod("r", "1500m", "")},
			start: func(r *race) {
				r.bind("p", "a")
				r.bind("q", "a")
				r.bind("r", "a")
			},
		},
		{
			name: "the leader changes while three pods want room for two", leastBound: 2, isLarge: true, handsOver: true,
			objects: []string{node("a"), pod("p", "2", ""), pod("q", "2", ""), pod("r", "2", "")},
			start: func(r *race) {
				r.bind("p", "a")
				r.bind("q", "a")
				r.bind("r", "a")
			},
		},
	} {
		if test.isLarge && !*largeRaces {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			objects := parse(t, test.objects...)
			begin := func() *race {
				r := &race{world: newWorld(t, objects, test.handsOver)}
				r.engine.Intercept = r.holdWatch
				test.start(r)
				if test.handsOver {
					r.handOver()
				}
				return r
			}
			orders := eachOrder(begin, func(r *race) bool {
				if problem := r.problem(test.leastBound); problem != "" {
					t.Errorf("%s, after: %s", problem, strings.Join(r.history, "; "))
				}
				return !t.Failed()
			})
			t.Logf("%d orders", orders)

			withoutGate := func() *race {
				r := begin()
				r.api.Webhook = nil
				return r
			}
			isRace := false
			eachOrder(withoutGate, func(r *race) bool {
				isRace = r.hasHarmedAScheduledPod()
				return !isRace
			})
			if !isRace {
				t.Error("no order does harm without the gate, so this shows nothing")
			}
		})
	}
}

func (r *race) holdWatch(pipe string, deliver func()) bool {
	if pipe != gate.Name+"-0/*v1.Pod" {
		return false
	}
	r.unseen = append(r.unseen, deliver)
	return true
}

// isScheduled goes by the name, which is one letter for the pods of a scheduler.
func isScheduled(name string) bool { return len(name) == 1 }

func (r *race) hasHarmedAScheduledPod() bool { return slices.ContainsFunc(r.harmed, isScheduled) }

// problem returns "" if the race has ended well.
func (r *race) problem(leastBound int) string {
	boundPods := 0
	for _, p := range r.api.Pods.List() {
		if isScheduled(p.Name) && p.Spec.NodeName != "" {
			boundPods++
		}
	}
	switch {
	case r.unanswered > 0 || slices.ContainsFunc(r.reviews, func(seen promise.Review) bool { return seen.Outcome == marks.Unjudged }):
		return "the gate did not judge every write"
	case r.hasHarmedAScheduledPod():
		return "a kubelet turned away " + strings.Join(r.harmed, " and ")
	case boundPods < leastBound:
		return "too few pods are bound"
	default:
		return ""
	}
}
