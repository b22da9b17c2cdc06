package gokatest

import (
	"math"
	"math/rand/v2"
)

// WithShuffledDelivery delivers the messages of each [Tester.Send], and all that follows from them, in an order that a broker could
// have: each partition keeps its own, and the seed decides the rest. Try some seeds to find results that depend on luck.
// It includes [WithShuffledReplay].
func WithShuffledDelivery(seed uint64) Option {
	return Option{func(tt *Tester) {
		tt.shuffle = rand.New(rand.NewPCG(seed, 0))
		tt.race = &race{random: tt.shuffle, speeds: map[feed]float64{}}
	}}
}

// A race gives each feed a speed. If all had the same, none would ever fall far behind, as a real one may.
type race struct {
	random *rand.Rand
	speeds map[feed]float64
	spread float64 // of their logarithms
	pace   int     // the most steps that the readers take between two writes
}

// A feed is one input partition of one graph or app.
type feed struct {
	worker *worker
	input  int
}

// begin draws the conditions for one Send.
func (r *race) begin() {
	if r != nil {
		clear(r.speeds)
		r.spread, r.pace = 10*r.random.Float64(), 1<<r.random.IntN(4)-1
	}
}

func (r *race) steps() int { return r.random.IntN(r.pace + 1) }

// aligns reports whether the readers hear of their senders now, although messages wait.
func (r *race) aligns() bool { return r != nil && r.random.IntN(4) == 0 }

// winner draws one head, each with a chance in proportion to its speed.
func (r *race) winner(heads []head) (winner head) {
	soonest := math.Inf(1)
	for _, h := range heads {
		if r.speeds[h.feed] == 0 {
			r.speeds[h.feed] = math.Exp(r.spread * r.random.Float64())
		}
		if arrival := r.random.ExpFloat64() / r.speeds[h.feed]; arrival < soonest {
			winner, soonest = h, arrival
		}
	}
	return winner
}
