package learn

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
)

// Fact is one thing that a rejection has taught, as a log reports it. It is
// either a lesson, which has a Trait, or an unseen debt, which has a Resource.
type Fact struct {
	// Failure is the rejection that taught it.
	Failure Failure
	// Trait picks out the pods that are kept off the node.
	Trait admission.Trait
	// WholePool says that they are kept off the node's siblings too.
	WholePool bool
	// Amount of Resource is taken by pods that only the kubelet sees.
	Resource v1.ResourceName
	Amount   int64
	// Until is when one pod may try again.
	Until time.Time
}

// TakeFacts returns what has been learned since its last call.
func (m *Memory) TakeFacts() []Fact {
	facts := m.facts
	m.facts = nil
	return facts
}
