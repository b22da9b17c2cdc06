package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Count is a stage that counts each key's events.
func Count[T any](name string, s *Stream[T], options ...StageOption) *Table[int64] {
	return count(name, s.outlet, options)
}

var (
	// nothing is the format of an event that is only counted.
	nothing = &format{description: "nothing as nothing"}
	numbers = formatOf(codec.Int64())
)

func count(name string, events *outlet, options []StageOption) *Table[int64] {
	keys := &outlet{provenance: events.provenance, format: nothing}
	events.then(func(f *frame.Frame, m message) {
		m.payload = payload{encoded: []byte{}, format: nothing}
		keys.push(f, m)
	})
	s := newStage(events.app, name, "Count", numbers.description)
	in := s.takeStream("in", keys)
	out := s.result(numbers, in)
	in.takeRuns(out)
	in.newPartial = func() topology.Partial { return new(partialCount) }
	in.bind(func(f *frame.Frame, m message) {
		stored, ok := out.row(f)
		count := as[int64](stored)
		add := func(m message) bool {
			events, err := parseCounted(m.encoded)
			count += events
			return decoded(f, err)
		}
		if ok && in.each(f, m, add) {
			out.replace(f, count)
		}
	})
	return tableOf[int64](in.expireSums(out, options))
}

// parseCounted returns how many events one that is only counted stands for.
func parseCounted(data []byte) (int64, error) {
	if len(data) == 0 {
		return 1, nil
	}
	r := record.NewReader(data)
	count := r.Number()
	return count, finish(&r)
}

// Aggregate is a stage that sums up each key's events, from A's zero value on. add may change the aggregate in place.
func Aggregate[T, A any](name string, s *Stream[T], add func(aggregate A, event T) A, c codec.Codec[A], options ...StageOption) *Table[A] {
	s.outlet.needs(add)
	return tableOf[A](aggregate(name, s.outlet, eraseFold(add), formatOf(c), options))
}

// Reduce is a stage that merges each key's events into one, which it stores with the stream's codec. merge may change its arguments.
// It must be associative, as a sum or a maximum is: events that make a trip are merged before it too, so that far fewer travel.
func Reduce[T any](name string, s *Stream[T], merge func(earlier, later T) T, options ...StageOption) *Table[T] {
	s.outlet.needs(merge)
	return tableOf[T](reduce(name, s.outlet, eraseFold(merge), options))
}

// A fold returns an aggregate with one more value, or one fewer.
type fold func(aggregate, value any) any

func eraseFold[A, T any](f func(A, T) A) fold {
	return func(aggregate, value any) any { return f(as[A](aggregate), as[T](value)) }
}

func aggregate(name string, events *outlet, add fold, c *format, options []StageOption) result {
	return newStage(events.app, name, "Aggregate", c.description).takeStream("in", events).sumUp(c, add, false, options)
}

func reduce(name string, events *outlet, merge fold, options []StageOption) result {
	c := events.format
	in := newStage(events.app, name, "Reduce", c.description).takeStream("in", events)
	in.newPartial = func() topology.Partial { return &partialReduction{format: c, merge: merge} }
	return in.sumUp(c, merge, true, options)
}

// sumUp starts a row from the zero value, or from its first event.
func (in inlet) sumUp(c *format, add fold, fromFirst bool, options []StageOption) result {
	out := in.stage.result(c, in)
	in.takeRuns(out)
	in.bind(func(f *frame.Frame, m message) {
		sum, ok := out.row(f)
		isFirst := fromFirst && f.State == nil
		apply := func(m message) bool {
			if isFirst {
				sum, isFirst = m.value, false
			} else {
				sum = add(c.settled(sum, &m), m.value)
			}
			return true
		}
		if ok && in.each(f, m, apply) {
			out.update(f, sum)
		}
	})
	return in.expireSums(out, options)
}
