package judge

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
)

// Trial is a node with some pods added in thought. It counts them twice: as the
// kubelet does, and as stock filters and autoscalers do. A method whose name
// has "Seem" in it gives the second view. A Trial is immutable.
type Trial struct {
	*Statement
	// stock counts no overhead twice, and no claim.
	stock admission.Node
	added tally
}

// Trial returns the node with no pod added.
func (s *Statement) Trial() Trial {
	t := Trial{Statement: s, stock: admission.NewNode(s.Node, false)}
	for _, r := range s.residents {
		t.stock.AddBound(r.Cost)
	}
	return t
}

// With returns the trial with one more pod.
func (t Trial) With(c *Candidate) Trial {
	t.added.add(&claims.Claim{Room: c.Cost})
	// Copies of the trial share these lists, so the next append must not write in place.
	t.added.arrivals = slices.Clip(t.added.arrivals)
	t.added.holders = slices.Clip(t.added.holders)
	return t
}

// WithUnseen returns the trial with room taken that only the kubelet counts.
func (t Trial) WithUnseen(room *admission.Pod) Trial {
	statement := *t.Statement
	statement.Books.AddBound(room)
	t.Statement = &statement
	return t
}

// SeemsToFit reports whether an autoscaler sees room for the pod.
func (t *Trial) SeemsToFit(cost *admission.Pod) bool { return t.SeemingCopies(cost) > 0 }

// SeemingCopies returns how many such pods an autoscaler would put on the node.
func (t *Trial) SeemingCopies(cost *admission.Pod) int64 {
	return t.stock.RoomFor(cost, t.added.arrivals)
}

// SeemsFree returns how much of a resource an autoscaler sees free, leaving out the added pods.
func (t *Trial) SeemsFree(name v1.ResourceName) int64 {
	return t.stock.Allocatable(name) - t.stock.Used(name)
}

// Verdict is Judge, with the added pods on the node.
func (t *Trial) Verdict(c *Candidate) *Refusal {
	if t.kubelet.IsVirtual() {
		return nil
	}
	return t.judgeBeside(c, t.added)
}
