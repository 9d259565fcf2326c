package apiserver

import (
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
)

// ErrRefused marks a creation that the cluster refused, as against a fault in the trace.
var ErrRefused = errors.New("refused")

// callMutators calls the webhooks one after another, and returns how long that took. A webhook that times out
// under the failure policy Ignore gives no error, but its time still counts.
func (s *Server) callMutators(pod *v1.Pod) (took time.Duration, _ error) {
	for i := range s.Mutators {
		webhook := &s.Mutators[i]
		if pod.UID != "" || !webhook.Selects(pod) {
			continue
		}
		latency := s.latencies.Delay(webhook.Latency)
		timeout := time.Duration(webhook.TimeoutSeconds) * time.Second
		took += min(latency, timeout)
		switch {
		case took >= s.RequestDeadline:
			return s.RequestDeadline, fmt.Errorf("%w: webhooks used up the request's deadline of %v", ErrRefused, s.RequestDeadline)
		case latency < timeout:
			webhook.Mutate(pod)
		case webhook.FailurePolicy == admissionv1.Fail:
			return took, fmt.Errorf("%w: webhook %s did not answer in %v", ErrRefused, webhook.Name, timeout)
		}
	}
	return took, nil
}
