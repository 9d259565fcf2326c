package curves

import (
	"strings"
	"testing"
)

func TestAxesAreMarkedAtRoundNumbers(t *testing.T) {
	for axis, want := range map[[2]float64]string{
		{0, 149}: "0 50 100", {70, 130}: "70 80 90 100 110 120 130", {0, 5}: "0 1 2 3 4 5", {0, 1}: "0.0 0.2 0.4 0.6 0.8 1.0", {0, 0.03}: "0.000 0.005 0.010 0.015 0.020 0.025 0.030",
	} {
		var labels []string
		for _, tick := range roundTicks(axis[0], axis[1]) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("from %v to %v, got %s", axis[0], axis[1], got)
		}
	}
}
