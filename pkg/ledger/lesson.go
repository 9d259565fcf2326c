package ledger

// A lesson keeps pods of one trait off a node that rejected one, or off its
// whole pool where kubelet configuration is the cause. When it lapses, one pod
// goes as a probe. So does the first to need what no kubelet there is known to have.
//
// Bound: RejectionBackoff, doubling up to MaxRejectionBackoff while probes
// fail. A change to the node ends it early. Waiting for a first probe is a hold.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
)

const (
	// mostLessons bounds one node or pool. The one that ends first makes way, and a proof last.
	mostLessons = 64
	// staleBackoff starts the backoff for a cause that normally passes by itself.
	staleBackoff = time.Second
	// lateVerdictTimeout outlasts a kubelet's wait for volumes.
	lateVerdictTimeout = 150 * time.Second
)

type backoff struct {
	last, until time.Time
	length      time.Duration
	probe       types.UID
}

// fail doubles the length for a new round of failures. A burst counts once.
func (b *backoff) fail(f Failure, base, most time.Duration) {
	switch since := f.At.Sub(b.last); {
	case b.length == 0 || since > 2*most:
		b.length = base
	case b.probe == f.UID || since >= b.length:
		b.length *= 2
	}
	b.length, b.last, b.probe = min(b.length, most), latest(b.last, f.At), ""
	b.until = b.last.Add(b.length)
}

func (b *backoff) startProbe(uid types.UID, now time.Time) {
	b.probe, b.until = uid, now.Add(verdictTimeout)
}

// endProbe is for a probe that will bring no verdict after this time.
func (b *backoff) endProbe(uid types.UID, at time.Time) (ended bool) {
	if ended = b.probe == uid && at.Before(b.until); ended {
		b.until = at
	}
	return ended
}

// reset lets the next pod probe, and starts the backoff afresh.
func (b *backoff) reset(at time.Time) {
	if b.length = 0; b.probe == "" {
		b.until = earliest(b.until, at)
	}
}

type lesson struct {
	backoff
	// rejection is nil until a pod has failed.
	rejection *admission.Rejection
	crowding  bool
	// provenOn names a node that admitted such a pod, at last.
	provenOn string
}

func (l *lesson) worthKeepingUntil() time.Time {
	if l.provenOn != "" {
		return l.last.AddDate(100, 0, 0)
	}
	return l.until
}

type lessons map[admission.Trait]*lesson

func (ls *lessons) open(trait admission.Trait) *lesson {
	if *ls == nil {
		*ls = lessons{}
	}
	if (*ls)[trait] == nil {
		if len(*ls) == mostLessons {
			delete(*ls, slices.MinFunc(ls.traits(), func(a, b admission.Trait) int {
				return (*ls)[a].worthKeepingUntil().Compare((*ls)[b].worthKeepingUntil())
			}))
		}
		(*ls)[trait] = &lesson{}
	}
	return (*ls)[trait]
}

func (ls *lessons) traits() []admission.Trait {
	return slices.SortedFunc(maps.Keys(*ls), func(a, b admission.Trait) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

func (l *Ledger) learn(a *account, f Failure, now time.Time) {
	base, most := l.args.RejectionBackoff.Duration, l.args.MaxRejectionBackoff.Duration
	old := a.lessons[f.Trait]
	if base == 0 || old != nil && old.provenOn != "" && f.At.Before(old.last) {
		return
	}
	if f.Shows == admission.Staleness {
		base = min(base, staleBackoff)
	}
	teach := func(lesson *lesson, base, most time.Duration) {
		if lesson.provenOn != "" {
			lesson.backoff, lesson.provenOn = backoff{}, ""
		}
		lesson.rejection, lesson.crowding = f.Rejection, f.Shows == admission.Crowding
		lesson.fail(f, base, most)
	}
	// Failing again and again on one node must not keep the others from their probe.
	news := f.Past || old == nil || old.rejection == nil || !f.At.Before(old.until) || old.probe == f.UID
	if p := a.pool; p != nil && a.runs.IsUnknown(f.Trait) {
		shared := p.lessons.open(f.Trait)
		if prover := p.members[shared.provenOn]; (prover == nil || prover == a) && (news || shared.probe == f.UID) {
			teach(shared, base, most)
			l.touchPool(p, now)
		}
		if shared.provenOn == "" && len(p.members) > 1 {
			base *= 2 // so that the pool's next probe goes to another node
		}
	}
	teach(a.lessons.open(f.Trait), base, most)
}

// noteAdmitted takes a kubelet's yes as the end of what the pod was probing.
func (l *Ledger) noteAdmitted(a *account, entry *podEntry, at time.Time) {
	proven := entry.capabilities()
	for _, ls := range a.lessonsInScope() {
		for trait, lesson := range ls {
			switch {
			case lesson.probe != entry.uid:
			case trait.IsConfigured():
				proven = append(proven, trait)
			case lesson.rejection.IsLate() && !entry.running:
				lesson.until = at.Add(lateVerdictTimeout)
			default:
				delete(ls, trait)
			}
		}
	}
	for _, trait := range proven {
		proof := lesson{backoff: backoff{last: at}, provenOn: a.name}
		*a.lessons.open(trait) = proof
		l.shareProof(a, trait, at)
	}
}

func (l *Ledger) shareProof(a *account, trait admission.Trait, at time.Time) {
	if p := a.pool; p != nil {
		if shared := p.lessons.open(trait); p.members[shared.provenOn] == nil {
			*shared = *a.lessons[trait]
			l.touchPool(p, at)
		}
	}
}

func (a *account) lessonsInScope() [2]lessons {
	if a.pool == nil {
		return [2]lessons{a.lessons}
	}
	return [2]lessons{a.lessons, a.pool.lessons}
}

// resetLessons follows a change to the node. A new kubelet has proven nothing.
func (a *account) resetLessons(newKubelet bool, at time.Time) {
	a.changedAt = at
	for trait, lesson := range a.lessons {
		if lesson.provenOn == "" {
			lesson.reset(at)
		} else if newKubelet {
			delete(a.lessons, trait)
		}
	}
	for _, debt := range a.unseen {
		if newKubelet {
			debt.reset(at)
		}
	}
}

// easeCrowding follows the departure of a pod that the kubelet had admitted.
func (a *account) easeCrowding(at time.Time) {
	for _, lesson := range a.lessons {
		if lesson.crowding && lesson.probe == "" {
			lesson.until = earliest(lesson.until, at)
		}
	}
}
