package simulation

import (
	"maps"
	"slices"
	"time"
)

// The events of a random app happen on the day before the run. Each source partition ends with one at endOfTime,
// which is so much later than the others that all their windows close. What is due after endOfTime never happens.
var dayBefore = beginning.Add(-24 * time.Hour)

const endOfTime = 12 * time.Hour

// An event is one of a stream, or a change of a table, as the batch computation has it.
type event struct {
	key     string
	at      time.Duration // since dayBefore
	n       uint32
	deleted bool
}

func (e event) with(n uint32) event {
	e.n = n
	return e
}

// A batch is all that a stream or table will ever have, and how much of that is the same in every run.
// At the least, that is a stream's multiset of keys and values, and a table's final rows.
type batch struct {
	events []event

	ordered bool // each key has exactly these events or changes, in this order
	timed   bool // they have these times, and none is late
	settled bool // it follows without a timer from what was written no later than any source's first event
}

func (b batch) flatMap(convert func(event) []event) batch {
	from := b.events
	b.events = nil
	for _, e := range from {
		b.events = append(b.events, convert(e)...)
	}
	return b
}

func (b batch) mapped(convert func(event) event) batch {
	return b.flatMap(func(e event) []event { return []event{convert(e)} })
}

func (b batch) filter(keep func(event) bool) batch {
	b.events = slices.DeleteFunc(slices.Clone(b.events), func(e event) bool { return !keep(e) })
	return b
}

// running has each key's aggregate after each of its events.
func (b batch) running(add func(sum, n uint32) uint32) batch {
	sums := map[string]uint32{}
	return b.mapped(func(e event) event {
		sums[e.key] = add(sums[e.key], e.n)
		return e.with(sums[e.key])
	})
}

// counted has each key's count after each of its events. Those are in order even if the events are not, but their times are then unknown.
func (b batch) counted() batch {
	b.ordered, b.timed = true, b.timed && b.ordered
	return b.running(func(count, _ uint32) uint32 { return count + 1 })
}

// byKey has the events of each key, in the order of the keys.
func (b batch) byKey() (each [][]event) {
	events := map[string][]event{}
	for _, e := range b.events {
		events[e.key] = append(events[e.key], e)
	}
	for _, key := range slices.Sorted(maps.Keys(events)) {
		each = append(each, events[key])
	}
	return each
}

// A rowSet is a table at one moment.
type rowSet map[string]uint32

// apply returns false for the deletion of a row that is not there.
func (r rowSet) apply(e event) (changed bool) {
	_, existed := r[e.key]
	r[e.key] = e.n
	if e.deleted {
		delete(r, e.key)
	}
	return existed || !e.deleted
}

// find returns nil if the key has no row.
func (r rowSet) find(key string) *uint32 {
	if n, found := r[key]; found {
		return &n
	}
	return nil
}

func (b batch) finalRows() rowSet {
	rows := rowSet{}
	for _, e := range b.events {
		rows.apply(e)
	}
	return rows
}

// endingWith is a table of which only the final rows are known.
func endingWith(rows rowSet, settled bool) batch {
	b := batch{settled: settled}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		b.events = append(b.events, event{key: key, n: rows[key]})
	}
	return b
}

// mix is a hash, so a result shows any wrong, missing or swapped number that went into it.
func mix(numbers ...uint32) uint32 {
	hash := uint32(2166136261)
	for _, n := range numbers {
		hash = (hash ^ n) * 2654435761
		hash ^= hash >> 15
	}
	return hash
}

func plus(sum, n uint32) uint32 { return sum + n }

// A joinKind says which sides of a join give a result without a partner.
type joinKind struct{ keepsLeft, keepsRight bool }

var innerJoin, leftJoin, outerJoin = joinKind{}, joinKind{keepsLeft: true}, joinKind{keepsLeft: true, keepsRight: true}

func (k joinKind) hasResult(l, r *uint32) bool {
	return l != nil && (r != nil || k.keepsLeft) || r != nil && k.keepsRight
}

// pair is the result of any join. It is given nil for a missing side.
func pair(l, r *uint32) uint32 {
	side := func(n *uint32) uint32 {
		if n == nil {
			return 0
		}
		return mix(*n)
	}
	return mix(side(l), side(r))
}
