package ledger

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
)

// poolName is the label and value that sibling nodes share.
type poolName struct{ label, value string }

// pool is a set of sibling nodes, and the static pods that they tend to run.
type pool struct {
	name    poolName
	members map[string]*account
	// since is when the first of the present members became schedulable.
	since time.Time

	// mirrored counts the members that show any mirror pod, and seen those that show each.
	mirrored int
	seen     map[staticPodName]sighting
	// usual holds the static pods on at least half of the mirrored members.
	usual map[staticPodName]*admission.Pod

	lessons lessons
}

type sighting struct {
	nodes int
	cost  *admission.Pod // of the latest
}

func (l *Ledger) poolNameOf(node *v1.Node) (poolName, bool) {
	for _, label := range l.args.PoolLabels {
		if value, ok := node.Labels[label]; ok {
			return poolName{label, value}, true
		}
	}
	return poolName{}, false
}

func (l *Ledger) assignPool(a *account, at time.Time) {
	name, pooled := l.poolNameOf(a.node)
	if a.pool != nil && a.pool.name != name {
		l.leavePool(a)
	}
	if !pooled {
		return
	}
	if a.pool == nil {
		if l.pools[name] == nil {
			l.pools[name] = &pool{name: name, members: map[string]*account{}, seen: map[staticPodName]sighting{}}
		}
		a.pool = l.pools[name]
		a.pool.members[a.name] = a
		a.pool.count(a, +1)
		// The node's pods may have been seen before it was.
		for trait, lesson := range a.lessons {
			if lesson.provenOn != "" {
				l.shareProof(a, trait, at)
			}
		}
	}
	if a.everSchedulable {
		a.pool.since = earliest(a.pool.since, a.joined)
	}
	l.refreshPool(a.pool, at)
}

// leavePool leaves usual as it is: what a departed node ran is still the best
// guess for its replacement.
func (l *Ledger) leavePool(a *account) {
	p := a.pool
	if p == nil {
		return
	}
	a.pool = nil
	p.count(a, -1)
	delete(p.members, a.name)
	if len(p.members) == 0 {
		delete(l.pools, p.name)
	}
	if p.since.Equal(a.joined) {
		p.since = time.Time{}
		for _, member := range p.members {
			if member.everSchedulable {
				p.since = earliest(p.since, member.joined)
			}
		}
	}
}

// count adds a member's mirror pods to the tally, or takes them out.
func (p *pool) count(a *account, sign int) {
	if p == nil || len(a.mirrors) == 0 {
		return
	}
	p.mirrored += sign
	for name, mirror := range a.mirrors {
		s := p.seen[name]
		if sign > 0 && (s.cost == nil || s.cost.Shape() != mirror.cost.Shape()) {
			s.cost = mirror.cost
		}
		if s.nodes += sign; s.nodes == 0 {
			delete(p.seen, name)
		} else {
			p.seen[name] = s
		}
	}
}

// refreshPool brings usual up to date, and the members' statements with it.
func (l *Ledger) refreshPool(p *pool, at time.Time) {
	if p == nil || p.mirrored == 0 {
		return
	}
	usual := map[staticPodName]*admission.Pod{}
	for name, s := range p.seen {
		if 2*s.nodes >= p.mirrored {
			usual[name] = s.cost
		}
	}
	if !maps.Equal(usual, p.usual) {
		p.usual = usual
		l.touchPool(p, at)
	}
}

func (l *Ledger) touchPool(p *pool, at time.Time) {
	for _, member := range p.members {
		l.touch(member, at)
	}
}
