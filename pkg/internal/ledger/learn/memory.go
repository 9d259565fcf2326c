// Package learn keeps what rejections have taught, and turns it into claims.
//
// Some causes only a rejection shows. Whoever may write pods/status is trusted
// to report them truly. Each method here follows the same event in the state.
package learn

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// Memory is what has been learned of every node and pool.
type Memory struct {
	*state.State
	nodes map[*state.Node]*node
	pools map[state.Pool]lessons
}

// node is what has been learned of one that is present.
type node struct {
	*state.Node
	// curedAt is when it last changed in a way that may cure a rejection.
	curedAt time.Time
	// mirroredIn is the revision in which a mirror pod last appeared.
	mirroredIn uint64

	departures    []*departure
	earlyFailures []Failure
	lessons       lessons
	unseen        map[v1.ResourceName]*unseenDebt
}

// New returns an empty memory.
func New(s *state.State) *Memory {
	return &Memory{s, map[*state.Node]*node{}, map[state.Pool]lessons{}}
}

// Claims returns those that are in force on a node that is present.
func (m *Memory) Claims(s claims.Scene) []claims.Claim {
	n := m.nodes[s.Node]
	return claims.InForce(append(append(m.bans(n, s.Now), n.unseenClaims(s)...), n.departureClaims(s)...), s.Now)
}

// NodeChanged is for a node that is new, changed or deleted.
func (m *Memory) NodeChanged(changed *state.Node, before state.Before, at time.Time) {
	n, old := m.nodes[changed], before.Object
	switch {
	case changed.Object == nil:
		delete(m.nodes, changed)
	case old == nil:
		n = &node{Node: changed, curedAt: at, lessons: lessons{}, unseen: map[v1.ResourceName]*unseenDebt{}}
		m.nodes[changed] = n
		for _, p := range n.Bound { // they may have been seen before it was
			if p.Admitted && p.StaticPod == "" {
				m.noteAdmitted(n, p, p.PlacedAt)
			}
		}
	default:
		was, is := &old.Status.NodeInfo, &n.Object.Status.NodeInfo
		// A kubelet that restarts may be not ready for a moment, which shows as a taint.
		restarted := was.BootID != is.BootID || was.KubeletVersion != is.KubeletVersion || before.EverSchedulable && !m.Schedulable(old) && m.Schedulable(n.Object)
		if restarted || !admission.SameKubelet(old, n.Object) || !maps.Equal(old.Labels, n.Object.Labels) ||
			!equality.Semantic.DeepEqual(old.Status.Allocatable, n.Object.Status.Allocatable) {
			n.reset(restarted, at)
		}
	}
	if changed.Pool != before.Pool {
		m.changePool(n, before.Pool)
	}
}

// PodBound takes a new version of a bound pod, and its last one or nil.
func (m *Memory) PodBound(old, p *state.Pod, at time.Time) {
	n, arrived := m.nodes[p.On], !old.IsBound()
	if n == nil {
		return
	}
	// A kubelet's yes may end a claim or prove a capability, though the state has seen nothing in it.
	if len(n.lessons)+len(n.unseen)+len(m.pools[n.Pool])+len(p.Capabilities) > 0 {
		m.Touch(n.Node)
	}
	switch {
	case p.StaticPod != "" && arrived:
		n.mirroredIn = p.BoundIn
		n.endPreemptionHolds()
		n.explainUnseen(p)
	case p.StaticPod == "" && p.Admitted && (arrived || !old.Admitted):
		n.explainUnseen(p)
		m.noteAdmitted(n, p, at)
	case p.Running && !arrived && !old.Running:
		m.noteAdmitted(n, p, at)
	}
	if !arrived && p.Cost.CostsLessThan(old.Cost) {
		m.noteDeparture(n, old, false, at)
	}
}

// PodLeft takes the last version of a bound pod.
func (m *Memory) PodLeft(p *state.Pod, mayHaveFailed bool, at time.Time) {
	if n := m.nodes[p.On]; n != nil {
		m.noteDeparture(n, p, mayHaveFailed, at)
		m.EndProbes(p.On, p.UID, at.Add(verdictLag))
		if rejected := m.catchUp(n, p.UID); p.Admitted && !rejected {
			m.EaseCrowding(p.On, at)
		}
	}
}
