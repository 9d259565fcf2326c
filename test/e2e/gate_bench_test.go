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

// webhook starts one, and returns its process if it has one of its own.
type webhook func(*cluster.Cluster) *cluster.Process

func theGate(c *cluster.Cluster) *cluster.Process { return c.StartGate(nil).Process }

func anEmptyWebhook(c *cluster.Cluster) *cluster.Process {
	c.ServeWebhook(allowEverything)
	return nil
}

// BenchmarkGateThroughput has a stock scheduler bind with a webhook and with none. Each iteration is one pair of runs.
func BenchmarkGateThroughput(b *testing.B) {
	b.Run("no-rate-limit", func(b *testing.B) { compareWithNoWebhook(b, theGate, "-1", 3000) })
	b.Run("default-rate-limit", func(b *testing.B) { compareWithNoWebhook(b, theGate, "50", 1000) })
	b.Run("empty-webhook", func(b *testing.B) { compareWithNoWebhook(b, anEmptyWebhook, "-1", 3000) })
}

func compareWithNoWebhook(b *testing.B, start webhook, qps string, pods int) {
	b.Helper()
	plain, hooked := cluster.Render(b, "--set", "gate.enabled=false,scheduler.qps="+qps), cluster.Render(b, "--set", "scheduler.qps="+qps)
	var speed, cpuWithout, cpuWith, cpuOfGate []float64
	for b.Loop() {
		var with, without bindingCost
		// Each goes first in turn.
		if len(speed)%2 == 0 {
			with, without = bindThrough(b, hooked, start, pods), bindThrough(b, plain, nil, pods)
		} else {
			without, with = bindThrough(b, plain, nil, pods), bindThrough(b, hooked, start, pods)
		}
		b.Logf("pods/s, and CPU ms/pod of API server, scheduler and gate: with the webhook %.2f, and without %.2f", with, without)
		speed = append(speed, 100*with.podsPerSecond/without.podsPerSecond)
		cpuWithout = append(cpuWithout, without.apiServer+without.scheduler)
		cpuWith = append(cpuWith, with.apiServer+with.scheduler+with.gate)
		cpuOfGate = append(cpuOfGate, with.gate)
	}
	b.ReportMetric(median(speed), "%-of-no-webhook")
	b.ReportMetric(median(cpuWithout), "CPU-ms/pod-without")
	b.ReportMetric(median(cpuWith), "CPU-ms/pod-with")
	b.ReportMetric(median(cpuOfGate), "CPU-ms/pod-in-gate")
}

// bindingCost has each process's CPU time for one bound pod, in milliseconds.
type bindingCost struct{ podsPerSecond, apiServer, scheduler, gate float64 }

func bindThrough(b *testing.B, manifests string, start webhook, pods int) bindingCost {
	b.Helper()
	c := startWithWaitingPods(b, manifests, pods)
	defer c.Stop()
	var gate *cluster.Process
	if start != nil {
		gate = start(c)
	}
	perPod := func(p *cluster.Process) float64 {
		if p == nil {
			return 0
		}
		_, cpu := p.Usage()
		return cpu.Seconds() * 1000 / float64(pods)
	}
	serverBefore, gateBefore := perPod(c.APIServer), perPod(gate)
	waitForAll := timeBindings(c, pods)
	scheduler := c.StartScheduler(cluster.SchedulerOptions{Stock: true})
	duration := waitForAll()
	return bindingCost{float64(pods) / duration.Seconds(), perPod(c.APIServer) - serverBefore, perPod(scheduler.Process), perPod(gate) - gateBefore}
}
