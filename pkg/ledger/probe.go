package ledger

// How lessons bear on a pod: as a ban, or by making it the probe.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

// ban is a lesson in force on one node.
type ban struct {
	trait     admission.Trait
	rejection *admission.Rejection // nil while a first probe is out
	probe     types.UID
	until     time.Time
}

// eachLesson yields the failures and probes that bear on the node, and whether
// each is in force. What the node has proven itself overrules its pool.
func (a *account) eachLesson(now time.Time, yield func(trait admission.Trait, lesson *lesson, shared, inForce bool)) {
	for scope, ls := range a.lessonsInScope() {
		if len(ls) == 0 {
			continue
		}
		for _, trait := range ls.traits() {
			lesson, own, shared := ls[trait], a.lessons[trait], scope > 0
			if lesson.provenOn != "" || own != nil && own.provenOn != "" || shared && !a.runs.IsUnknown(trait) {
				continue
			}
			// A node that has joined or changed since may be the pool's cure.
			untried := shared && lesson.probe == "" && a.changedAt.After(lesson.last)
			yield(trait, lesson, shared, now.Before(lesson.until) && !untried)
		}
	}
}

func (a *account) bans(now time.Time) (bans []ban) {
	a.eachLesson(now, func(trait admission.Trait, lesson *lesson, _, inForce bool) {
		if inForce {
			bans = append(bans, ban{trait, lesson.rejection, lesson.probe, lesson.until})
		}
	})
	return bans
}

// refuseBanned looks at the bans that follow a failure, or else at those that only wait for a probe.
func (s *Statement) refuseBanned(c *Candidate, cause Cause) *Refusal {
	for _, b := range s.bans {
		if (b.rejection == nil) != (cause == Probing) || !c.now.Before(b.until) || b.probe == c.pod.UID || !c.needs.Has(b.trait) {
			continue
		}
		refusal := &Refusal{Node: s.node.Name, Cause: cause, Rejection: b.rejection, statement: s, retryAt: b.until}
		if cause == Probing {
			refusal.Rejection, refusal.retryAt = b.trait.Rejection(), earliest(b.until, c.holdsEnd)
		}
		return refusal
	}
	return nil
}

// startProbes is for a pod that has just been given the node.
func (l *Ledger) startProbes(a *account, c *Candidate, now time.Time) {
	if a.node == nil || l.args.RejectionBackoff.Duration == 0 {
		return
	}
	for _, trait := range a.runs.Unknown(c.needs) {
		switch {
		case a.lessons[trait] != nil:
		case a.pool != nil:
			a.pool.lessons.open(trait)
		default:
			a.lessons.open(trait)
		}
	}
	a.eachLesson(now, func(trait admission.Trait, lesson *lesson, shared, inForce bool) {
		if (!inForce || lesson.probe == c.pod.UID) && c.needs.Has(trait) {
			if lesson.startProbe(c.pod.UID, now); shared {
				l.touchPool(a.pool, now)
			}
		}
	})
	l.probeUnseen(a, c, now)
}

// endProbes is for a pod that will bring no verdict after a time.
func (l *Ledger) endProbes(a *account, uid types.UID, now, after time.Time) {
	for scope, ls := range a.lessonsInScope() {
		for _, lesson := range ls {
			if lesson.endProbe(uid, after) && scope > 0 {
				l.touchPool(a.pool, now)
			}
		}
	}
	for _, debt := range a.unseen {
		debt.endProbe(uid, after)
	}
}

// concernsOrdinaryPods reports whether the statement may refuse a pod for more than room.
func (s *Statement) concernsOrdinaryPods(now time.Time) bool {
	return !s.runs.IsHealthy() || s.zones != nil ||
		slices.ContainsFunc(s.staleViews, func(old oldVersion) bool { return now.Before(old.until) }) ||
		slices.ContainsFunc(s.bans, func(b ban) bool { return now.Before(b.until) && !b.trait.IsConfigured() })
}
