package judge

import (
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/foreign"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Candidate is a pod that asks for a node at one moment.
type Candidate struct {
	*claims.Applicant
	Now time.Time
	// Revision is the state's at that moment.
	Revision uint64
	// HoldsEnd is when the pod will have been held for MaxHold, if held from now on.
	HoldsEnd time.Time
	// Impatient says that it has been held that long, so that even the order of arrival no longer counts.
	Impatient bool
	Rivals    foreign.Forecast
	// DeniedOn lists nodes to leave out of this one attempt.
	DeniedOn []string
	// HeldFor is the length of the hold that this attempt ends, or zero.
	HeldFor time.Duration

	ordinary bool
	grains   admission.Grains
}

// NewCandidate reads a pod. The caller fills in the moment.
func NewCandidate(pod *v1.Pod, cost *admission.Pod, exempt bool) *Candidate {
	a := &claims.Applicant{Resident: state.ResidentOf(pod, cost), Pod: pod, Needs: admission.NeedsOf(pod), Priority: corev1helpers.PodPriority(pod), Exempt: exempt}
	a.Aligned = a.Needs.Aligned()
	return &Candidate{Applicant: a, ordinary: a.Needs.IsOrdinary(), grains: cost.Grains()}
}

// MayHold reports whether holds count against it.
func (c *Candidate) MayHold() bool { return !c.Exempt && c.Now.Before(c.HoldsEnd) }

// WithoutHolds returns the candidate for asking what is really short.
func (c Candidate) WithoutHolds() *Candidate {
	c.HoldsEnd, c.Rivals, c.DeniedOn = time.Time{}, foreign.Forecast{}, nil
	return &c
}
