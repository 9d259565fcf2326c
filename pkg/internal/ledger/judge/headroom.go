package judge

import (
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/foreign"
)

// HeadroomBits is the size of a Headroom.
const HeadroomBits = 22

// Headroom is all that most verdicts need of a statement with no claims, in so
// few bits that every node's fits in a processor's cache. Time only adds to the
// true headroom, so it does not expire. The zero value passes no pod.
//
// From the lowest bit, it has seven each for the grains that are spare, that the
// node has in all and that rivals may not have noticed, and one for room that has just opened.
type Headroom uint32

const mostGrains = 1<<7 - 1

func headroomOf(site *foreign.Site, size admission.Grains, justOpened bool) Headroom {
	var unnoticed admission.Grains
	for _, own := range site.Unnoticed {
		unnoticed += own.Grains()
	}
	h := Headroom(min(site.Books.SpareGrains(), mostGrains) | min(size, mostGrains)<<7 | min(unnoticed, mostGrains)<<14)
	if justOpened {
		h |= 1 << 21
	}
	return h
}

// Passes reports whether Judge would pass so many copies of a candidate that stock filters have passed. False says nothing.
func (h Headroom) Passes(c *Candidate, copies admission.Grains) bool {
	spare, size, unnoticed, justOpened := admission.Grains(h&mostGrains), h>>7&mostGrains, admission.Grains(h>>14&mostGrains), h>>21 != 0
	needed := copies*c.grains + c.Rivals.Stray
	return spare >= needed && c.ordinary && len(c.DeniedOn) == 0 && (!justOpened || !c.Rivals.AnyParked) &&
		(c.Rivals.Stray == 0 || float64(unnoticed+needed) <= c.Rivals.LowestLevel*float64(size))
}
