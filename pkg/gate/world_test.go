package gate_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate"
)

// world is a gate on synctest's clock, with one node "n" of 10 CPUs that has long been up.
type world struct {
	*testing.T
	*gate.Gate
	client  *fake.Clientset
	options gate.Options
	version atomic.Int64

	mu sync.Mutex
	// events has the reason of each, and shown the controllers whose new pods the gate is asked about.
	events []string
	shown  []types.UID
}

var podsResource = v1.SchemeGroupVersion.WithResource("pods")

func inWorld(t *testing.T, options gate.Options, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, client: fake.NewSimpleClientset(makeNode("n").Obj()), options: options}
		w.client.PrependReactor("patch", "pods", w.patchPod)
		w.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
		if options.Args == nil {
			w.options.Args = &config.KubeletAdmissionArgs{}
		}
		w.options.Args.SetDefaults()
		w.options.Client, w.options.Namespace, w.options.Record, w.options.ShowCreations = w.client, "ours", w.record, w.show
		w.start()
		w.pass(time.Hour)
		test(w)
		for _, action := range w.client.Actions() {
			if action.GetResource().Resource == "nodes" && !isRead(action) {
				t.Errorf("the gate did %s to a node", action.GetVerb())
			}
		}
	})
}

func isRead(action clienttesting.Action) bool {
	return slices.Contains([]string{"get", "list", "watch"}, action.GetVerb())
}

// start replaces the gate with one that knows only what the API server shows.
func (w *world) start() {
	factory := informers.NewSharedInformerFactory(w.client, 0)
	var err error
	w.Gate, err = gate.New(factory, w.options)
	w.must(err)
	factory.Start(w.Context().Done())
	synctest.Wait()
}

// lead returns the function that ends the term.
func (w *world) lead() context.CancelFunc {
	term, end := context.WithCancel(w.Context())
	w.Lead(term, func() bool { return true })
	return end
}

func (w *world) record(_ *v1.Pod, _, reason, _ string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, reason)
}

func (w *world) show(_ context.Context, controllers []types.UID) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shown = controllers
	return nil
}

func (w *world) expectEvent(reason string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.events, reason) {
		w.Errorf("no event says %s, only %q", reason, w.events)
	}
}

func (w *world) expectShown(want ...types.UID) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.shown, want) {
		w.Fatalf("the gate is asked about the pods of %q, want %q", w.shown, want)
	}
}

// patchPod gives the pod a new version, as the API server would.
func (w *world) patchPod(action clienttesting.Action) (bool, runtime.Object, error) {
	_, object, err := clienttesting.ObjectReaction(w.client.Tracker())(action)
	if err != nil {
		return true, nil, err
	}
	pod := object.(*v1.Pod)
	pod.ResourceVersion = strconv.FormatInt(w.version.Add(1), 10)
	return true, pod, w.client.Tracker().Update(podsResource, pod, pod.Namespace)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// see has the watch show an object, new or changed.
func (w *world) see(object runtime.Object) {
	w.Helper()
	defer synctest.Wait()
	switch o := object.(type) {
	case *v1.Pod:
		o.ResourceVersion = strconv.FormatInt(w.version.Add(1), 10)
		if w.client.Tracker().Update(podsResource, o, o.Namespace) == nil {
			return
		}
	case *v1.Node:
		if w.client.Tracker().Update(v1.SchemeGroupVersion.WithResource("nodes"), o, "") == nil {
			return
		}
	}
	w.must(w.client.Tracker().Add(object))
}

func (w *world) pod(name string) *v1.Pod {
	w.Helper()
	object, err := w.client.Tracker().Get(podsResource, "ns", name)
	w.must(err)
	return object.(*v1.Pod)
}

func (w *world) jobs() []batchv1.Job {
	list, err := w.client.BatchV1().Jobs("ours").List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

func (w *world) expectDenied(want bool, verdict gate.Verdict) {
	w.Helper()
	if verdict.Denied != want {
		w.Fatalf("denied is %v, want %v", verdict.Denied, want)
	}
}

// deny has a stock scheduler try a pod on the node n, be denied, and report that.
func (w *world) deny(name string) {
	w.Helper()
	pod := w.pod(name)
	verdict := w.Bind(pod.DeepCopy(), "n", true, nil)
	w.expectDenied(true, verdict)
	pod.Status.NominatedNodeName = ""
	pod.Status.Conditions = []v1.PodCondition{{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonSchedulerError, Message: "denied the request: " + verdict.Refusal.Denial(),
	}}
	w.see(pod)
}

func makeNode(name string) *st.NodeWrapper {
	return st.MakeNode().Name(name).UID(name).Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "10", v1.ResourcePods: "110"})
}

func makePod(name, cpu string) *st.PodWrapper {
	return st.MakePod().Namespace("ns").Name(name).UID(name).SchedulerName(v1.DefaultSchedulerName).Req(map[v1.ResourceName]string{v1.ResourceCPU: cpu})
}

// windowsPod belongs to the ReplicaSet "windows", and is refused by every Linux node.
func windowsPod(name string) *st.PodWrapper {
	pod := makePod(name, "1")
	pod.Spec.OS = &v1.PodOS{Name: v1.Windows}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "windows", Controller: new(true)}}
	return pod
}

func windowsNode(name string) *st.NodeWrapper {
	node := makeNode(name)
	node.Status.NodeInfo.OperatingSystem = string(v1.Windows)
	return node
}

func agent(cpu string) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "agent", UID: "agent"},
		Spec:       appsv1.DaemonSetSpec{Template: v1.PodTemplateSpec{Spec: makePod("", cpu).Spec}},
	}
}
