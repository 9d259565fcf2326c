package learn

// The kubelets of one pool are likely to be configured alike, so they share
// lessons and proofs about sysctls, AppArmor and feature gates.
//
// Bound: a pool's lessons go with its last node.

import (
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

func (n *node) isPooled() bool { return n.Pool != state.Pool{} }

func (m *Memory) hasSiblings(n *node) bool {
	for member := range m.Members(n.Pool) {
		if member != n.Node {
			return true
		}
	}
	return false
}

// openPoolLesson returns a lesson of the node's pool, for the caller to change.
func (m *Memory) openPoolLesson(n *node, trait admission.Trait) *lesson {
	if m.pools[n.Pool] == nil {
		m.pools[n.Pool] = lessons{}
	}
	m.touchPool(n.Pool)
	return m.pools[n.Pool].open(trait)
}

// touchPool marks every node of the pool as changed, and returns how many there are.
func (m *Memory) touchPool(pool state.Pool) (members int) {
	for member := range m.Members(pool) {
		m.Touch(member)
		members++
	}
	return members
}

// speaksForPool reports whether a rejection on this node should count in its pool's lesson.
func (n *node) speaksForPool(shared *lesson, f Failure) bool {
	provenBySibling := shared.isProof() && shared.provenOn != n.Node && shared.provenOn.Pool == n.Pool
	if provenBySibling {
		return false
	}
	if f.Past || shared.probe == f.UID {
		return true
	}
	// Failing again and again on one node must not keep the others from their probe.
	own := n.lessons[f.Trait]
	isRepeat := own != nil && own.rejection != nil && f.At.Before(own.until) && own.probe != f.UID
	return !isRepeat
}

// changePool follows a node's move from one pool to another, or to none. Its proofs go with it.
func (m *Memory) changePool(n *node, old state.Pool) {
	if m.pools[old] != nil {
		membersLeft := m.touchPool(old)
		if membersLeft == 0 {
			delete(m.pools, old)
		}
	}
	for _, trait := range n.lessons.traits() {
		if n.lessons[trait].isProof() {
			m.shareProof(n, trait)
		}
	}
}

// shareProof gives the node's proof to its pool, unless a member has proven the trait already.
func (m *Memory) shareProof(n *node, trait admission.Trait) {
	if !n.isPooled() {
		return
	}
	if known := m.pools[n.Pool][trait]; known.isProof() && known.provenOn.Pool == n.Pool {
		return
	}
	shared := m.openPoolLesson(n, trait)
	*shared = *n.lessons[trait]
}
