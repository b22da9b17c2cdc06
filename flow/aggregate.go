package flow

import (
	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// Count is a stage that counts each key's events.
func Count[T any](name string, s *Stream[T]) *Table[int64] {
	keys := Map(s, func(string, T) nothing { return nothing{} }, nothingCodec{})
	return aggregate("Count", name, keys, func(count int64, _ nothing) int64 { return count + 1 }, codec.Int64())
}

// Aggregate is a stage that sums up each key's events, from A's zero value on. add may change the aggregate in place.
func Aggregate[T, A any](name string, s *Stream[T], add func(aggregate A, event T) A, c codec.Codec[A]) *Table[A] {
	return aggregate("Aggregate", name, s, add, c)
}

func aggregate[T, A any](operator, name string, s *Stream[T], add func(A, T) A, c codec.Codec[A]) *Table[A] {
	s.node.needs(add)
	stage := newStage(s.node.app, name, c, operator, describe(c))
	in := streamInbox(stage.stage, "in", s)
	out := resultOf(stage, in.input)
	bind(stage, in, func(ctx *goka.Context[A], m message[T]) error {
		out.set(ctx, new(add(ctx.Value(), m.value)))
		return nil
	})
	return out
}
