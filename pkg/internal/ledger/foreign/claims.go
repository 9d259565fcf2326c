package foreign

// Where our pod fits below the level, only one stray rival is expected on the
// node. Elsewhere, as many rivals are expected as would fit.

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

const (
	// WakeWindow is how long after room opens on a node the unschedulable rivals that fit
	// there count as in flight. The event that woke our pod woke them too.
	WakeWindow = 2 * time.Second
	// mostSizes bounds the work on one node. If more sizes than that fit, the whole lane is expected.
	mostSizes = 16
)

// Site is what a forecast needs to know of one node.
type Site struct {
	Node  *v1.Node
	Books admission.Node
	// Unnoticed has our own pods that came so lately that a rival's scheduler may not have seen them.
	Unnoticed []*admission.Pod
	// WakeUntil is WakeWindow after room last opened on the node.
	WakeUntil time.Time
}

// On returns the rivals' claims on a node.
func (f *Forecast) On(site *Site, a *claims.Applicant, now time.Time) []claims.Claim {
	var expected []claims.Claim
	// All lanes that leave room for the pod share one claim, for the largest of their strays.
	var strays []admission.Arrival
	var strayClaim claims.Claim
	for i := range f.lanes {
		l := &f.lanes[i]
		until := l.countsUntil(site, a)
		if !now.Before(until) || !l.placement.Allows(site.Node, nil) {
			continue
		}
		all, largest := l.fitting(&site.Books)
		if all == nil {
			continue
		}
		if !f.leavesRoom(l, site, a.Cost, largest) {
			expected = append(expected, claims.Claim{Holder: l.holder, Room: all, Until: until})
			continue
		}
		strays = append(strays, admission.Arrival{Pod: largest})
		strayClaim.Holder = l.holder
		strayClaim.Until = state.Earliest(strayClaim.Until, until)
	}
	if len(strays) > 0 {
		_, strayClaim.Room = admission.Total(strays)
		expected = append(expected, strayClaim)
	}
	return expected
}

// countsUntil returns when the lane stops counting against the pod on this node.
// It is the zero time if the lane does not count at all.
func (l *laneForecast) countsUntil(site *Site, a *claims.Applicant) time.Time {
	switch {
	case !a.YieldsTo(l.priority, site.Node.Name):
		return time.Time{}
	case l.isUnschedulable():
		return site.WakeUntil
	default:
		return l.until
	}
}

// fitting totals the rivals that fit the node, or returns nil if none does. It
// measures each size alone, because any mix of them may come.
func (l *lane) fitting(books *admission.Node) (all, largest *admission.Pod) {
	var fitting []admission.Arrival
	for i := range l.sizes {
		size := &l.sizes[i]
		copies := min(size.Copies, books.RoomFor(size.Pod, nil))
		if copies == 0 {
			continue
		}
		fitting = append(fitting, admission.Arrival{Pod: size.Pod, Copies: copies})
		if len(fitting) > mostSizes {
			return l.all, l.largest
		}
	}
	if len(fitting) == 0 {
		return nil, nil
	}
	return admission.Total(fitting)
}

// leavesRoom reports whether one stray is all that the pod need fear from the
// lane. In each resource, either the node is so full that one rival takes it
// down to the level, or our own pods fit below the level beside that rival.
func (f *Forecast) leavesRoom(l *laneForecast, site *Site, pod, stray *admission.Pod) bool {
	if l.isUnschedulable() {
		return false
	}
	books := &site.Books
	for r, level := range l.levels {
		name := f.resources[r]
		strayCost := books.Cost(stray, name)
		if strayCost <= 0 {
			continue
		}
		var unnoticed int64
		for _, own := range site.Unnoticed {
			unnoticed += books.Cost(own, name)
		}
		staysFree := int64(level * float64(books.Allocatable(name)))
		seemsFree := books.Allocatable(name) - books.Used(name) + unnoticed

		drawsManyRivals := seemsFree-strayCost > staysFree
		oursFit := unnoticed+books.Cost(pod, name)+strayCost <= staysFree
		if drawsManyRivals && !oursFit {
			return false
		}
	}
	return true
}
