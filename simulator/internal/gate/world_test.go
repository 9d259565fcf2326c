package gate_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/preadmit/preadmit/internal/promise"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/gate"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/trace"
)

// world is an API server, kubelets and a gate, with no delay between them. A test plays the schedulers.
type world struct {
	t      *testing.T
	ctx    context.Context
	engine *engine.Engine
	api    *apiserver.Server
	gate   *gate.Gate

	reviews []promise.Review
	// harmed names the pods that a kubelet rejected or evicted.
	harmed            []string
	hasParkingWebhook bool
}

const sandbox = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox, overhead: {podFixed: {cpu: 500m}}}"

func node(name string) string {
	return "{apiVersion: v1, kind: Node, metadata: {name: " + name + "}, status: {allocatable: {cpu: 4, memory: 8Gi}, conditions: [{type: Ready, status: 'True'}]}}"
}

func pod(name, cpu, fields string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [{name: c, image: c, resources: {requests: {cpu: " + cpu + "}}}], " + fields + "}}"
}

func parse(t *testing.T, documents ...string) []trace.Object {
	t.Helper()
	parsed := &trace.Trace{}
	if err := parsed.Read("test.yaml", strings.NewReader(strings.Join(documents, "\n---\n"))); err != nil {
		t.Fatal(err)
	}
	return parsed.Objects
}

// newWorld returns one in which the objects have settled. Close its gate in the end.
func newWorld(t *testing.T, objects []trace.Object, mayFail bool) *world {
	t.Helper()
	w := &world{t: t, ctx: klog.NewContext(t.Context(), logr.Discard()), engine: engine.New(1)}
	w.api = apiserver.New(w.engine)
	instant := trace.Exactly(0)
	timing := trace.Timing{WatchLag: instant, APILatency: instant, StatusReport: instant, KubeletStart: instant, PodStart: trace.Exactly(time.Hour)}.WithDefaults()
	kubelet.Start(w.ctx, w.engine, w.api, kubelet.Config{Timing: timing, Witness: w})
	for _, object := range objects {
		w.engine.Fail(w.api.Apply(object.DeepCopyObject().(trace.Object)))
	}
	w.pass(time.Minute)
	args, err := config.Decode([]byte(`{"settleTime": "0s"}`))
	w.engine.Fail(err)
	w.gate = gate.Start(w.ctx, w.engine, w.api, gate.Config{Args: args, Timing: timing, MayFail: mayFail, Witness: w})
	w.pass(time.Millisecond)
	return w
}

func (w *world) pass(length time.Duration) {
	w.t.Helper()
	end := w.engine.Elapsed() + length
	w.engine.At(end, func() {})
	if _, err := w.engine.Run(w.ctx, end); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) pod(name string) *v1.Pod {
	return w.api.Pods.Get(types.NamespacedName{Namespace: "default", Name: name})
}

func (w *world) Reviewed(review promise.Review) { w.reviews = append(w.reviews, review) }

func (w *world) SetParkingWebhook(exists bool) { w.hasParkingWebhook = exists }

func (w *world) Rejected(pod *v1.Pod, _ lifecycle.PodAdmitResult, _ []*v1.Pod, _ kubelet.Excuse) {
	w.harmed = append(w.harmed, pod.Name)
}

func (w *world) Preempted(victim *v1.Pod) { w.harmed = append(w.harmed, victim.Name) }

func (w *world) Note(text string) { w.t.Error(text) }
