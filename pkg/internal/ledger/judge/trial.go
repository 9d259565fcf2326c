package judge

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Trial is a node with some pods added, counted both as we do and as an autoscaler does. It is immutable.
type Trial struct {
	*Statement
	stock admission.Node
	added tally
}

// Trial starts with the pods that are there.
func (s *Statement) Trial() Trial {
	t := Trial{Statement: s, stock: admission.NewNode(s.Node, false)}
	for _, r := range s.residents {
		t.stock.AddBound(r.Cost)
	}
	return t
}

// Try returns our verdict, if the pod seems to fit by its requests.
func (t *Trial) Try(c *Candidate) (seemsToFit bool, _ *Refusal) {
	if !t.SeemsToFit(c.Cost) {
		return false, nil
	}
	return true, t.Verdict(c)
}

// SeemsToFit counts as an autoscaler does.
func (t *Trial) SeemsToFit(cost *admission.Pod) bool {
	return t.stock.RoomFor(cost, t.added.arrivals) > 0
}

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
	if rejection := t.kubelet.Check(c.Needs); rejection != nil {
		return t.refuse(c, claims.Unsupported, rejection, tally{})
	}
	return t.judge(c, t.added)
}

// WithUnseen adds room that only the kubelet counts.
func (t Trial) WithUnseen(room *admission.Pod) Trial {
	statement := *t.Statement
	statement.Books.AddBound(room)
	t.Statement = &statement
	return t
}

// IsOpen reports whether a stock kubelet runs there, and admits any ordinary pod that fits.
func (s *Statement) IsOpen() bool { return !s.kubelet.IsVirtual() && s.kubelet.IsHealthy() }

// IsVacating reports whether one of the node's pods is being deleted.
func (s *Statement) IsVacating() bool {
	return slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.LeavesBy != 0 })
}

// With adds a pod.
func (t Trial) With(c *Candidate) Trial {
	t.added.add(&claims.Claim{Room: c.Cost})
	t.added.arrivals, t.added.holders = slices.Clip(t.added.arrivals), slices.Clip(t.added.holders)
	return t
}

// Hosts reports whether the node has a pod of this controller.
func (s *Statement) Hosts(controller types.UID) bool {
	return controller != "" && slices.ContainsFunc(s.residents, func(r *state.Resident) bool { return r.Controller == controller })
}

// Movable returns the pods that would need another node if this one went.
func (s *Statement) Movable() []*state.Resident {
	staysOrEnds := func(r *state.Resident) bool {
		return r.DaemonSet != "" || r.StaticPod != "" || r.StandIn || r.LeavesBy != 0
	}
	return slices.DeleteFunc(slices.Clone(s.residents), staysOrEnds)
}

// Fresh returns the statement for a node like this one, with only the pods that every node has.
func (s *Statement) Fresh(empty admission.Node) *Statement {
	fresh := *s
	fresh.Books = empty
	// What is owed or held now ends by itself.
	fresh.Claims = slices.DeleteFunc(slices.Clone(s.Claims), func(c claims.Claim) bool { return c.IfItFits })
	if s.zones != nil {
		fresh.zones = &zones{sure: s.zones.sure.Emptied(), atBest: s.zones.sure.Emptied()}
	}
	for _, r := range s.residents {
		if r.DaemonSet != "" || r.StaticPod != "" {
			fresh.Books.AddBound(r.Cost)
		}
	}
	return &fresh
}
