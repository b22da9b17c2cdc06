package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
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
	return tableOf[int64](aggregate("Count", name, keys, func(count, _ any) any { return as[int64](count) + 1 }, numbers, options))
}

// Aggregate is a stage that sums up each key's events, from A's zero value on. add may change the aggregate in place.
func Aggregate[T, A any](name string, s *Stream[T], add func(aggregate A, event T) A, c codec.Codec[A], options ...StageOption) *Table[A] {
	s.outlet.needs(add)
	return tableOf[A](aggregate("Aggregate", name, s.outlet, eraseFold(add), formatOf(c), options))
}

// A fold returns an aggregate with one more value, or one fewer.
type fold func(aggregate, value any) any

func eraseFold[A, T any](f func(A, T) A) fold {
	return func(aggregate, value any) any { return f(as[A](aggregate), as[T](value)) }
}

func aggregate(operator, name string, events *outlet, add fold, c *format, options []StageOption) result {
	s := newStage(events.app, name, operator, c.description)
	in := s.takeStream("in", events)
	out := s.result(c, in)
	in.bind(func(f *frame.Frame, m message) {
		if sum, ok := out.row(f); ok {
			out.update(f, add(sum, m.value))
		}
	})
	return in.expireSums(out, options)
}
