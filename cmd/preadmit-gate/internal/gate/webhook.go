package gate

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/gate"
)

const (
	// mostReviewSize has room for a resize's two copies of the largest pod that etcd stores.
	mostReviewSize = 4 << 20
	mostReviews    = 32
)

// failOpen is why a write was admitted without a verdict.
type failOpen string

const (
	notSynced   failOpen = "not_synced"
	notLeader   failOpen = "not_leader"
	stale       failOpen = "stale"
	unknownPod  failOpen = "unknown_pod"
	unknownNode failOpen = "unknown_node"
	tooSlow     failOpen = "deadline"
	overloaded  failOpen = "overloaded"
	badRequest  failOpen = "bad_request"
	panicked    failOpen = "panic"
)

// ServeHTTP answers one AdmissionReview within the deadline. The API server
// takes any status but 200 as leave to go ahead.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !s.registration.isSecretPath(r.URL.Path) {
		s.metrics.strangers.Inc()
		http.NotFound(w, r)
		return
	}
	if !s.leads() {
		w.Header().Set("Connection", "close") // or the API server would keep calling a former leader
	}
	start := time.Now()
	defer func() { s.metrics.duration.Observe(time.Since(start).Seconds()) }()
	ctx, cancel := context.WithTimeout(r.Context(), gate.Deadline)
	defer cancel()
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		s.metrics.failedOpen(overloaded)
		http.Error(w, "too many reviews at once", http.StatusServiceUnavailable)
		return
	}
	request, err := readRequest(w, r)
	if err != nil {
		<-s.slots
		s.metrics.failedOpen(badRequest)
		status := http.StatusBadRequest
		if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
			status = http.StatusRequestEntityTooLarge
		}
		http.Error(w, err.Error(), status)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	switch a := s.reviewInTime(ctx, request); {
	case a.denial != "":
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: a.denial}
	case a.patch != nil:
		response.Patch, response.PatchType = a.patch, new(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	review := admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}, Response: response}
	_ = json.NewEncoder(w).Encode(review) // if the caller has gone, it has gone ahead
}

func readRequest(w http.ResponseWriter, r *http.Request) (*admissionv1.AdmissionRequest, error) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, mostReviewSize)).Decode(&review); err != nil {
		return nil, err
	}
	if review.Request == nil {
		return nil, errors.New("the review has no request")
	}
	return review.Request, nil
}

// reviewInTime frees the caller's slot. It reviews on another goroutine, so that
// even a ledger that hangs delays no write beyond the deadline.
func (s *server) reviewInTime(ctx context.Context, request *admissionv1.AdmissionRequest) answer {
	verdicts := make(chan answer, 1)
	go func() {
		defer func() {
			<-s.slots
			if cause := recover(); cause != nil {
				klog.ErrorS(nil, "A review panicked", "cause", cause)
				verdicts <- answer{failOpen: panicked}
			}
		}()
		verdicts <- s.review(ctx, request)
	}()
	var a answer
	select {
	case a = <-verdicts:
	case <-ctx.Done():
		a.failOpen = tooSlow
	}
	s.metrics.count(a)
	for !a.Denied && len(a.After) > 0 && ctx.Err() == nil && !s.gate.Landed(a.After) {
		time.Sleep(2 * time.Millisecond)
	}
	return a
}
