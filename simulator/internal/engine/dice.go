package engine

import (
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/preadmit/preadmit/simulator/trace"
)

// Dice is one actor's own stream of chance. With a stream each, a policy that
// changes what one actor does leaves the luck of the others as it was.
type Dice struct{ *rand.Rand }

// Dice returns the stream of this name for the run's seed.
func (e *Engine) Dice(name string) Dice {
	return Dice{rand.New(rand.NewPCG(e.seed, xxhash.Sum64String(name)))}
}

// Between returns a duration from low to high, both included.
func (d Dice) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)+1))
}

// Delay draws from a range.
func (d Dice) Delay(delay *trace.Delay) time.Duration { return d.Between(delay.Min, delay.Max) }
