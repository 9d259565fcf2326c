package gate

// A firewall between the API server and the gate breaks nothing, because the
// webhook fails open, and so nobody would notice. The gate therefore sends
// itself a dry-run binding through the API server, and expects its own denial.

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

const (
	// probePod does not exist. Admission comes before the API server looks for it.
	probePod      = "preadmit-gate-probe"
	probeInterval = 10 * time.Second
	// firstRetry is short, since the first probe races the new CA bundle.
	firstRetry = 100 * time.Millisecond
)

func probeReply(nonce string) string { return "the probe reached the gate: " + nonce }

// keepReachable keeps the certificate trusted, and tests the way in, until ctx ends.
func (s *server) keepReachable(ctx context.Context) {
	defer s.metrics.reachable.Set(0)
	for retry := firstRetry; ctx.Err() == nil; {
		attempt, cancel := context.WithTimeout(ctx, probeInterval)
		err := s.registration.reconcile(attempt, time.Now())
		if err == nil {
			_, err = s.route(attempt)
		}
		if err == nil {
			err = s.probe(attempt)
		}
		if refreshErr := s.parking.refresh(attempt); refreshErr != nil && ctx.Err() == nil {
			klog.ErrorS(refreshErr, "Could not update the webhook that parks pods; will try again")
		}
		cancel()
		s.metrics.reachable.Set(oneIf(err == nil))
		pause := probeInterval
		if err == nil {
			retry = firstRetry
		} else if pause, retry = retry, min(2*retry, probeInterval); pause > time.Second {
			klog.ErrorS(err, "The API server does not reach the gate, so every binding is admitted")
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *server) probe(ctx context.Context) error {
	nonce := strings.ToLower(rand.Text())
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: probePod}, Target: v1.ObjectReference{Kind: "Node", Name: nonce}}
	err := s.client.CoreV1().Pods(s.namespace).Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if answer := fmt.Sprint(err); !strings.Contains(answer, probeReply(nonce)) {
		return fmt.Errorf("the probe went past the gate, and got: %s", answer)
	}
	return nil
}
