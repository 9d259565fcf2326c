package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

func TestAPipeDeliversInOrderWhateverItsDelays(t *testing.T) {
	e := engine.New(1)
	pipe := e.NewPipe("watch", &trace.Delay{Max: time.Second})
	var got []int
	for i := range 100 {
		pipe.Send(func() { got = append(got, i) })
	}
	if quiet, err := e.Run(t.Context(), time.Minute); !quiet || err != nil || len(got) != 100 || !slices.IsSorted(got) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAClientKeepsToItsRateAfterItsBurst(t *testing.T) {
	e := engine.New(1)
	client := e.NewClient("scheduler", trace.Exactly(0), 2, 2)
	var got []float64
	for range 4 {
		client.Write(func() { got = append(got, e.Elapsed().Seconds()) })
	}
	if _, err := e.Run(t.Context(), time.Minute); err != nil || !slices.Equal(got, []float64{0, 0, 0.5, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARunThatIsCutOffIsNotQuiet(t *testing.T) {
	e := engine.New(1)
	e.At(time.Hour, func() { t.Error("an event ran after the end") })
	if quiet, err := e.Run(t.Context(), time.Minute); quiet || err != nil {
		t.Errorf("got %t, %v", quiet, err)
	}
}

func TestEventsRunByTimeAndThenInTheOrderThatTheyWereSet(t *testing.T) {
	e := engine.New(1)
	dice, set := e.Dice("times"), 0
	var ran [][]int
	var schedule func()
	schedule = func() {
		set++
		order := set
		e.After(time.Duration(dice.IntN(20)), func() {
			ran = append(ran, []int{int(e.Elapsed()), order})
			for i := dice.IntN(3); i > 0 && set < 2000; i-- {
				schedule()
			}
		})
	}
	for range 100 {
		schedule()
	}
	if _, err := e.Run(t.Context(), time.Minute); err != nil || len(ran) != set || !slices.IsSortedFunc(ran, slices.Compare) {
		t.Errorf("%d of %d events ran, as %v: %v", len(ran), set, ran, err)
	}
}
