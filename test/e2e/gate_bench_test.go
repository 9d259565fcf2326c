//go:build linux

package e2e_test

import (
	"encoding/json"
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// allowEverything is a webhook that does nothing.
func allowEverything(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(r.Body).Decode(&review) == nil {
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}
}

// BenchmarkGateThroughput has a stock scheduler with no rate limit bind through
// the gate, through a webhook that does nothing, and with no webhook.
func BenchmarkGateThroughput(b *testing.B) {
	plain, gated := cluster.Render(b, "--set", "scheduler.qps=-1"), cluster.Render(b, withGate("--set", "scheduler.qps=-1")...)
	const pods = 3000
	var toEmpty, toNone []float64
	for b.Loop() {
		var withGate, withEmpty, withNone float64
		runs := []func(){
			func() {
				withGate = bindAll(b, gated, pods, true, func(c *cluster.Cluster) { c.StartGate(nil) }).podsPerSecond
			},
			func() {
				withEmpty = bindAll(b, gated, pods, true, func(c *cluster.Cluster) { c.ServeWebhook(allowEverything) }).podsPerSecond
			},
			func() { withNone = bindAll(b, plain, pods, true, func(*cluster.Cluster) {}).podsPerSecond },
		}
		// Each goes first in turn.
		for i := range runs {
			runs[(i+len(toEmpty))%len(runs)]()
		}
		b.Logf("pods/s: gate %.0f, empty webhook %.0f, no webhook %.0f", withGate, withEmpty, withNone)
		toEmpty, toNone = append(toEmpty, 100*withGate/withEmpty), append(toNone, 100*withGate/withNone)
	}
	b.ReportMetric(median(toEmpty), "%-of-empty-webhook")
	b.ReportMetric(median(toNone), "%-of-no-webhook")
}
