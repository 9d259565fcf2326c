package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/testutil"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/internal/timers"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate/replica"
)

const secretPath = "/a-secret-of-24-characters"

// startServer returns a gate that leads, and that is served by nothing. stop returns once it has given up the Lease.
func startServer(tb testing.TB, client *fake.Clientset) (s *server, stop func()) {
	tb.Helper()
	args, _ := config.Decode([]byte(`{"settleTime": "0s"}`))
	factory := informers.NewSharedInformerFactory(client, 0)
	s, err := newServer(&settings{args: args, name: "gate", namespace: "ours", identity: "first"}, nil, client, factory)
	if err != nil {
		tb.Fatal(err)
	}
	s.registration.endpoint.Store(&endpoint{path: secretPath, namespaces: labels.Everything()})
	factory.Start(tb.Context().Done())
	ctx, cancel := context.WithCancel(tb.Context())
	var running sync.WaitGroup
	running.Go(func() { s.replica.Run(ctx) })
	if err := timers.Poll(ctx, timers.Wall{}, time.Millisecond, s.replica.Leads); err != nil {
		tb.Fatal(err)
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(stop)
	return s, stop
}

func makePod(name string) *st.PodWrapper {
	return st.MakePod().Namespace("ns").Name(name).UID(name).Req(map[v1.ResourceName]string{v1.ResourceCPU: "600m"})
}

// roomForOne has the pods a and b, and a node n that fits one of them.
func roomForOne() *fake.Clientset {
	node := st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "1", v1.ResourcePods: "10"})
	return fake.NewSimpleClientset(node.Obj(), makePod("a").Obj(), makePod("b").Obj())
}

func bindingReview(pod, node string, dryRun bool) string {
	return fmt.Sprintf(`{"request": {"uid": "1", "namespace": "ns", "resource": {"resource": "pods"}, "subResource": "binding", "dryRun": %v,
		"object": {"metadata": {"name": %q, "uid": %[2]q}, "target": {"name": %q}}}}`, dryRun, pod, node)
}

// post returns the status, and whether the API server would go ahead.
func post(s *server, path, body string) (status int, allowed bool) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	var review admissionv1.AdmissionReview
	return recorder.Code, json.Unmarshal(recorder.Body.Bytes(), &review) != nil || review.Response.Allowed
}

func TestOnlyARealCallOnTheSecretPathReservesRoom(t *testing.T) {
	s, stop := startServer(t, roomForOne())
	if status, _ := post(s, "/guess", bindingReview("a", "n", false)); status != http.StatusNotFound {
		t.Errorf("a stranger gets status %d", status)
	}
	post(s, secretPath, bindingReview("a", "n", true))
	_, first := post(s, secretPath, bindingReview("b", "n", false))
	_, second := post(s, secretPath, bindingReview("a", "n", false))
	if !first || second {
		t.Errorf("the first real binding is allowed: %v; the second: %v", first, second)
	}
	stop()
	if _, allowed := post(s, secretPath, bindingReview("a", "n", false)); !allowed {
		t.Error("a gate that does not lead denies")
	}
}

func TestABadReviewIsAnsweredAndLetThrough(t *testing.T) {
	s, _ := startServer(t, roomForOne())
	for body, want := range map[string]int{
		"":                                 http.StatusBadRequest,
		"{}":                               http.StatusBadRequest,
		strings.Repeat("[", 1<<20):         http.StatusBadRequest,
		`"` + strings.Repeat("x", 5<<20):   http.StatusRequestEntityTooLarge,
		`{"request": {}}`:                  http.StatusOK,
		bindingReview("ghost", "n", false): http.StatusOK,
		bindingReview("a", "ghost", false): http.StatusOK,
		`{"request": {"resource": {"resource": "pods"}, "subResource": "resize", "object": {"spec": 7}}}`: http.StatusOK,
	} {
		if status, allowed := post(s, secretPath, body); status != want || !allowed {
			t.Errorf("%.40s: status %d and allowed %v, want %d", body, status, allowed, want)
		}
	}
	if len(s.slots) > 1 { // the last may be on its way back
		t.Errorf("%d slots leaked", len(s.slots))
	}
}

func TestAGateThatHangsAnswersByItsDeadline(t *testing.T) {
	client := roomForOne()
	unblock := make(chan struct{})
	defer close(unblock)
	client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		<-unblock
		return false, nil, nil
	})
	s, _ := startServer(t, client)
	if status, allowed := post(s, secretPath, bindingReview("not-cached", "n", false)); status != http.StatusOK || !allowed {
		t.Errorf("got status %d and allowed %v", status, allowed)
	}
	for range mostReviews - 1 {
		s.slots <- struct{}{}
	}
	if status, _ := post(s, secretPath, bindingReview("a", "n", false)); status != http.StatusServiceUnavailable {
		t.Errorf("with every slot taken, got status %d", status)
	}
}

func FuzzReview(f *testing.F) {
	s, _ := startServer(f, roomForOne())
	f.Add(bindingReview("a", "n", false))
	f.Add(`{"request": {"resource": {"resource": "pods"}, "operation": "CREATE", "object": {"metadata": {"uid": "u"}, "spec": {"nodeName": "n"}}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		post(s, secretPath, body)
		if panics, _ := testutil.GetCounterMetricValue(s.metrics.failures.WithLabelValues(string(replica.Panicked))); panics > 0 {
			t.Error("the review panicked")
		}
	})
}
