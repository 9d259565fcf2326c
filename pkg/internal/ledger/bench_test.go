package ledger

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// BenchmarkLock has 5,000 nearly full nodes, 150,000 pods, 500 kinds of another
// scheduler's pod in flight and 200 waiting pods. It reports the longest that any
// call takes which holds the lock throughout. For those that take it node by
// node, it reports the longest that a writer had to wait meanwhile.
func BenchmarkLock(b *testing.B) {
	const nodes, podsPerNode, kinds, waiting = 5000, 30, 500, 200
	args, _ := config.Decode(nil) // the defaults are valid
	l, err := New(args)
	if err != nil {
		b.Fatal(err)
	}
	l.Own(ours)
	now := time.Now()
	for n := range nodes {
		name := fmt.Sprint("n", n)
		l.SetNode(makeNode(name).Label(poolKey, "pool").Obj(), now.Add(-time.Hour))
		for p := range podsPerNode {
			pod := makePod(fmt.Sprint(name, "-", p), 10).Node(name).Obj()
			l.SetResident(state.ResidentOf(pod, admission.NewPod(pod)), now.Add(-time.Hour))
		}
	}
	for i := range 10 * kinds {
		l.SetPod(rival(fmt.Sprint("r", i), 100+i%kinds).Obj(), now)
	}
	for i := range waiting {
		pod := makePod(fmt.Sprint("waiting", i), 700).Obj()
		l.SetPod(pod, now)
		c := l.Begin(pod, admission.NewPod(pod), now)
		for n := range 100 {
			l.Wait(c, l.draw(fmt.Sprint("n", n), "", now).Judge(c))
		}
	}

	took := map[string][]time.Duration{}
	whole := func(name string, call func()) {
		start := time.Now()
		call()
		took[name] = append(took[name], time.Since(start))
	}
	inParts := func(name string, call func()) {
		var done atomic.Bool
		longest := make(chan time.Duration)
		go func() {
			var most time.Duration
			for ; !done.Load(); time.Sleep(200 * time.Microsecond) {
				start := time.Now()
				l.Own(ours)
				most = max(most, time.Since(start))
			}
			longest <- most
		}()
		call()
		done.Store(true)
		took[name] = append(took[name], <-longest)
	}
	// On two cores a collection stops any goroutine for milliseconds, with or without a lock. So it runs between rounds.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for i := 0; b.Loop(); i++ {
		if i%20 == 0 {
			runtime.GC()
		}
		node := fmt.Sprint("n", i%nodes)
		name := fmt.Sprint("web", i)
		pod := makePod(name, 10)
		set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}}
		var c *judge.Candidate
		whole("SetPod", func() { l.SetPod(rival("r"+name, 100+i%kinds).Obj(), now) })
		whole("Begin", func() { c = l.Begin(pod.Obj(), admission.NewPod(pod.Obj()), now) })
		whole("Draw", func() {
			l.Draw(View{Node: l.state.Nodes[node].Object, Pods: slices.Values([]*v1.Pod{}), Generation: int64(i + 1)}, now)
		})
		whole("Reserve", func() { l.Reserve(c, node, now) })
		whole("ForgetPod", func() { l.ForgetPod(pod.GetUID(), now) })
		whole("SetNode", func() { l.SetNode(makeNode(name).Label(poolKey, "pool").Obj(), now) })
		whole("ForgetNode", func() { l.ForgetNode(name, now) })
		whole("SetDaemonSet", func() { l.SetDaemonSet(set, pod.Obj(), now) })
		inParts("Balance", func() { l.Balance(now) })
		whole("ForgetDaemonSet", func() { l.ForgetDaemonSet(set.UID, now) })
		failed := on(sysctlPod("failed"+name, somaxconn), node).Obj()
		failed.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: "SysctlForbidden", Message: admission.RejectionPrefix + forbidden(somaxconn)}
		whole("Fail", func() {
			l.Fail(learn.Failure{UID: failed.UID, Node: node, Failure: admission.FailureOf(failed), At: now}, now)
		})
		inParts("Survey", func() { l.Survey(now) })
		inParts("Due", func() { l.Due(now) })
	}
	for name, times := range took {
		b.ReportMetric(slices.Max(times).Seconds()*1000, "ms/"+name)
	}
}

// BenchmarkDrawInANewPool draws nodes that may still owe room for their siblings' static pods.
func BenchmarkDrawInANewPool(b *testing.B) {
	const nodes = 1000
	args, _ := config.Decode(nil) // the defaults are valid
	l, err := New(args)
	if err != nil {
		b.Fatal(err)
	}
	joined := time.Now()
	for n := range nodes {
		l.SetNode(makeNode(fmt.Sprint("n", n)).Label(poolKey, "pool").Obj(), joined)
	}
	for b.Loop() {
		l.lockAndDraw("n0", "", joined.Add(10*time.Second))
	}
}
