package ledger

import (
	"testing"
	"time"
)

func TestBalance(t *testing.T) {
	w := owingNode(t)
	_, _ = w.reserve(makePod("placed", 100), "n")
	w.see(unschedulable(makePod("refused", 800), w.try(makePod("refused", 800), "n").Summary()))
	w.see(unschedulable(makePod("held", 800), w.try(makePod("held", 800).Priority(1), "n").Summary()))
	w.see(unschedulable(makePod("too-large", 2000), "Insufficient cpu"))
	got := w.Balance(w.now)
	want := (Balance{Reservations: 1, HeldBackMilliCPU: 200, Held: 1, Refused: 1})
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := w.Balance(w.now.Add(time.Minute)).HeldBackMilliCPU; got != 0 {
		t.Errorf("%dm is held back after the debt lapsed", got)
	}
}
