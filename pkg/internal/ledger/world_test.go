package ledger

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	ours     = "ours"
	admitted = claims.None
	poolKey  = "karpenter.sh/nodepool"

	reviewDelay = 25 * time.Millisecond
)

// world drives a ledger by hand. Its nodes have 1000m of CPU.
type world struct {
	*testing.T
	*Ledger
	now time.Time
}

func newWorld(t *testing.T, arguments string) *world {
	t.Helper()
	args, err := config.Decode([]byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	l, err := New(args)
	if err != nil {
		t.Fatal(err)
	}
	l.Own(ours)
	return &world{T: t, Ledger: l, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func makeNode(name string) *st.NodeWrapper {
	return st.MakeNode().Name(name).UID(name).Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "1", v1.ResourcePods: "110"})
}

// join adds a node now, and longUp one that joined a day ago.
func (w *world) join(node *st.NodeWrapper)   { w.SetNode(node.Obj(), w.now) }
func (w *world) longUp(node *st.NodeWrapper) { w.SetNode(node.Obj(), w.now.Add(-24*time.Hour)) }
func (w *world) see(pod *st.PodWrapper)      { w.SetPod(pod.Obj(), w.now) }

func makePod(name string, milliCPU int) *st.PodWrapper {
	return st.MakePod().Namespace("ns").Name(name).UID(name).SchedulerName(ours).
		Req(map[v1.ResourceName]string{v1.ResourceCPU: fmt.Sprint(milliCPU, "m")})
}

func mirrorPod(name, node string, milliCPU int) *st.PodWrapper {
	return makePod(name+"-"+node, milliCPU).Namespace(metav1.NamespaceSystem).Node(node).Annotation(v1.MirrorPodAnnotationKey, "hash")
}

func (w *world) daemonSet(name string, template *st.PodWrapper) {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: name, UID: types.UID(name), Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "1"},
	}}
	w.SetDaemonSet(set, template.Obj(), w.now)
}

// daemonPod is unbound, as its controller creates it.
func daemonPod(set, node string, milliCPU int) *st.PodWrapper {
	pod := makePod(set+"-"+node, milliCPU).SchedulerName(v1.DefaultSchedulerName).Label("pod-template-generation", "1")
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: set, UID: types.UID(set), Controller: new(true)}}
	pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(nil, node)
	return pod
}

// try makes one attempt on one node, as Filter does.
func (w *world) try(pod *st.PodWrapper, node string) *judge.Refusal {
	if w.state.Pods[pod.GetUID()] == nil {
		w.see(pod)
	}
	candidate := w.Begin(pod.Obj(), admission.NewPod(pod.Obj()), w.now)
	refusal := w.draw(node, "", w.now).Judge(candidate)
	if refusal != nil {
		w.Wait(candidate, refusal)
	}
	return refusal
}

func (w *world) reserve(pod *st.PodWrapper, node string) (tight bool, _ *judge.Refusal) {
	return w.Reserve(w.Begin(pod.Obj(), admission.NewPod(pod.Obj()), w.now), node, w.now)
}

func (w *world) expect(pod *st.PodWrapper, node string, want claims.Cause) {
	w.Helper()
	got := admitted
	detail := "admitted"
	if refusal := w.try(pod, node); refusal != nil {
		got = refusal.Cause
		detail = refusal.Detail()
	}
	if got != want {
		w.Fatalf("%s on %s: got cause %d (%s), want %d", pod.GetName(), node, got, detail, want)
	}
}

// expectWake runs the clock as the plugin's alarm does, until a pod is due.
func (w *world) expectWake(after time.Duration) {
	w.Helper()
	start := w.now
	for !w.NextDue().IsZero() && w.now.Sub(start) <= after {
		w.now = state.Latest(w.now, w.NextDue())
		if len(w.Due(w.now)) > 0 {
			if got := w.now.Sub(start); got != after {
				w.Fatalf("woken after %v, want %v", got, after)
			}
			return
		}
	}
	w.Fatalf("not woken after %v", after)
}
