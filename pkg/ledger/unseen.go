package ledger

// An OutOf message gives the kubelet's own count. What that has beyond the pods
// that the API showed is owed to a pod that nobody can see, such as a static pod
// whose mirror was refused.
//
// Bound: as for a lesson. A new mirror pod pays it off, and so does a probe
// that the kubelet admits.

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
)

type unseenDebt struct {
	backoff
	amount int64
	// rejected is the last pod to show the debt, or nil for a past one.
	rejected *departure
}

func (l *Ledger) oweUnseen(a *account, f Failure, d *departure, amount int64) {
	if amount <= 0 || l.args.RejectionBackoff.Duration == 0 {
		return
	}
	if a.unseen == nil {
		a.unseen = map[v1.ResourceName]*unseenDebt{}
	}
	debt := cmp.Or(a.unseen[f.Resource], &unseenDebt{})
	if !f.At.Before(debt.last) {
		debt.amount, debt.rejected = amount, d
	}
	debt.fail(f, l.args.RejectionBackoff.Duration, l.args.MaxRejectionBackoff.Duration)
	a.unseen[f.Resource] = debt
}

// explainUnseen is for a new mirror pod, or a pod that has just been admitted.
// Either may be what the kubelet counted.
func (a *account) explainUnseen(entry *podEntry) {
	for name, debt := range a.unseen {
		if judged := debt.rejected; entry.staticPod != "" ||
			judged != nil && judged.boundIn < entry.boundIn && entry.boundIn < judged.leftIn && judged.mayFollow(entry.Resident) {
			debt.amount -= a.empty.Cost(entry.cost, name)
		}
		if debt.amount <= 0 || debt.probe == entry.uid {
			delete(a.unseen, name)
		}
	}
}

// unseenClaims leaves out what the static pods among the claims are owed already.
func (a *account) unseenClaims(claims []claim, now time.Time) []claim {
	for name, debt := range a.unseen {
		amount := debt.amount
		for _, c := range claims {
			if c.kind == staticPodClaim && !c.lapsed(now) {
				amount -= a.empty.Cost(c.pod, name)
			}
		}
		if amount > 0 {
			claims = append(claims, claim{
				kind: unseenClaim, holder: "pods that only the kubelet sees, as a rejection for " + string(name) + " showed",
				pod: admission.RoomOf(name, amount), uid: debt.probe, until: debt.until,
			})
		}
	}
	return claims
}

// probeUnseen makes the first pod that needs a lapsed debt's room its probe.
func (l *Ledger) probeUnseen(a *account, c *Candidate, now time.Time) {
	for name, debt := range a.unseen {
		if now.Before(debt.until) || c.exempt {
			continue
		}
		if s := l.drawOwn(a.name, c.pod.UID, now); s != nil && s.kubelet.Cost(c.cost, name) > 0 &&
			s.kubelet.Used(name)+debt.amount+s.kubelet.Cost(c.cost, name) > s.kubelet.Allocatable(name) {
			debt.startProbe(c.pod.UID, now)
		}
	}
}
