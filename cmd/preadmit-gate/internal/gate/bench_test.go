//go:build linux

package gate

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/testutil"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/gate/replica"
)

const (
	benchNodes, benchPods = 5000, 150000
	reviewsPerSecond      = 500
	// shippedMemoryLimit is the chart's GOMEMLIMIT.
	shippedMemoryLimit = 360 << 20
)

// benchPod is as bulky as a real one, and shares nothing with another.
func benchPod(i int, node string) *v1.Pod {
	pod := makePod(fmt.Sprintf("checkout-6d4cf56db6-%07d", i)).Node(node).Annotation("config", strings.Repeat("x", 1000+i%2)).Obj()
	pod.Spec.Containers = append(pod.Spec.Containers, *pod.Spec.Containers[0].DeepCopy())
	pod.Spec.Containers[1].Name, pod.Spec.Containers[1].Env = "sidecar", make([]v1.EnvVar, 20)
	return pod
}

// BenchmarkReviews sends one binding for each iteration, at a fixed rate, over
// TLS. Each then lands in the watch. Memory is that of the whole process.
func BenchmarkReviews(b *testing.B) {
	debug.SetMemoryLimit(shippedMemoryLimit)
	client := &fake.Clientset{}
	pods := watch.NewFake()
	nodes := watch.NewFake()
	client.AddReactor("*", "leases", clienttesting.ObjectReaction(fake.NewSimpleClientset().Tracker()))
	client.AddReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, io.EOF })
	client.AddWatchReactor("pods", func(action clienttesting.Action) (bool, watch.Interface, error) {
		return action.(clienttesting.WatchAction).GetWatchRestrictions().Fields.Matches(fields.Set{"status.phase": "Running"}), pods, nil
	})
	client.AddWatchReactor("nodes", clienttesting.DefaultWatchReactor(nodes, nil))
	client.AddWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) { return true, watch.NewFake(), nil })
	s, _ := startServer(b, client)
	nodeName := func(i int) string { return fmt.Sprint("node-", i%benchNodes) }
	for i := range benchNodes {
		node := st.MakeNode().Name(nodeName(i)).Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "64", v1.ResourceMemory: "256Gi", v1.ResourcePods: "110"})
		for label := range 12 {
			node.Label(fmt.Sprint("example.com/label-", label), nodeName(i))
		}
		nodes.Add(node.Obj())
	}
	for i := range benchPods {
		pods.Add(benchPod(i, nodeName(i)))
		for i%1000 == 999 && len(s.replica.Gate.BoundTo(nodeName(i))) <= i/benchNodes {
			time.Sleep(time.Millisecond) // a real watch is no faster than its reader
		}
	}
	server := httptest.NewTLSServer(s)
	server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 25 // as the API server's
	defer server.Close()

	// Pods are created a second before they are bound.
	for i := range reviewsPerSecond {
		pods.Add(benchPod(benchPods+i, ""))
	}
	var mu sync.Mutex
	var latencies []time.Duration
	var reviews sync.WaitGroup
	next, start := benchPods, time.Now().Add(time.Second)
	for b.Loop() {
		i := next
		next++
		pods.Add(benchPod(i+reviewsPerSecond, ""))
		time.Sleep(time.Until(start.Add(time.Duration(i-benchPods) * time.Second / reviewsPerSecond)))
		bound, sent := benchPod(i, nodeName(i)), time.Now()
		reviews.Go(func() {
			response, err := server.Client().Post(server.URL+secretPath, "application/json", strings.NewReader(bindingReview(bound.Name, nodeName(i), false)))
			if err != nil {
				b.Error(err)
				return
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			took := time.Since(sent)
			pods.Modify(bound)
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, took)
		})
	}
	reviews.Wait()
	if unjudged, _ := testutil.GetCounterMetricValue(s.metrics.failures.WithLabelValues(string(replica.UnknownPod))); unjudged > 0 {
		b.Errorf("%v reviews were not judged", unjudged)
	}
	self, err := procfs.Self()
	if err != nil {
		b.Fatal(err)
	}
	status, _ := self.NewStatus()
	slices.Sort(latencies)
	b.ReportMetric(float64(latencies[len(latencies)*99/100].Microseconds())/1000, "p99-ms")
	b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-MiB")
}
