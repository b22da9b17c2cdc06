package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/tidwall/btree"
)

var beginning = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is one run: the clock, the topics, the groups, and the dice.
type world struct {
	now    time.Time
	agenda *btree.BTreeG[appointment]
	booked int

	random *rand.Rand
	steady bool // for a script: every delay is its shortest, and every batch its largest
	rates  map[fault]float64
	fired  map[fault]int

	topics  map[string][]*log
	groups  []*group
	current *worker // whose handler or call is running

	databases map[string]*database // by the stage that saves to each

	story     io.Writer // nil unless someone reads it
	violation error     // the first
}

type appointment struct {
	at    time.Duration // since the beginning
	order int
	do    func()
}

func newWorld(seed uint64, story io.Writer) *world {
	earlier := func(a, b appointment) bool { return a.at < b.at || a.at == b.at && a.order < b.order }
	return &world{
		now: beginning, agenda: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}),
		random: rand.New(rand.NewPCG(seed, 0)), fired: map[fault]int{},
		topics: map[string][]*log{}, databases: map[string]*database{}, story: story,
	}
}

func (w *world) after(delay time.Duration, do func()) {
	w.booked++
	w.agenda.Set(appointment{w.now.Sub(beginning) + delay, w.booked, do})
}

// run lets time pass, or stops at a violation.
func (w *world) run(d time.Duration) {
	over := false
	w.after(d, func() { over = true })
	for !over && w.violation == nil {
		next, _ := w.agenda.PopMin()
		w.now = beginning.Add(next.at)
		next.do()
	}
}

func (w *world) between(shortest, longest time.Duration) time.Duration {
	if w.steady {
		return shortest
	}
	return shortest + time.Duration(w.random.Int64N(int64(longest-shortest)+1))
}

// latency is how long a request takes.
func (w *world) latency() time.Duration {
	if w.strikes(slowRequest) {
		return w.between(50*time.Millisecond, 2*time.Second)
	}
	return w.between(time.Millisecond, 10*time.Millisecond)
}

// some returns how many of n things go into one batch.
func (w *world) some(n int) int {
	if w.steady || n == 0 || w.oneIn(2) {
		return n
	}
	return 1 + w.random.IntN(n)
}

func (w *world) oneIn(n int) bool { return !w.steady && w.random.IntN(n) == 0 }

func anyOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) tell(format string, args ...any) {
	if w.story == nil {
		return
	}
	if !w.steady {
		format, args = "%9.4f "+format, append([]any{w.now.Sub(beginning).Seconds()}, args...)
	}
	_, _ = fmt.Fprintf(w.story, format+"\n", args...)
}

// require ends the run unless a promise holds.
func (w *world) require(holds bool, format string, args ...any) {
	if !holds && w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
		w.tell("VIOLATION: %v", w.violation)
	}
}

func (w *world) must(err error) { w.require(err == nil, "%w", err) }
