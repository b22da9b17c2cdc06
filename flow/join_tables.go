package flow

import (
	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// A joinKind says which rows or events give a result without a partner.
type joinKind string

const (
	inner joinKind = "Join"
	left  joinKind = "LeftJoin"
	outer joinKind = "OuterJoin"
)

// A joiner is any kind of join's function, in the shape of an outer one's.
type joiner[L, R, T any] struct {
	kind    joinKind
	given   any // the user's function
	combine func(*L, *R) T
}

func innerJoiner[L, R, T any](combine func(L, R) T) joiner[L, R, T] {
	return joiner[L, R, T]{inner, combine, func(l *L, r *R) T { return combine(*l, *r) }}
}

func leftJoiner[L, R, T any](combine func(L, *R) T) joiner[L, R, T] {
	return joiner[L, R, T]{left, combine, func(l *L, r *R) T { return combine(*l, r) }}
}

func outerJoiner[L, R, T any](combine func(*L, *R) T) joiner[L, R, T] {
	return joiner[L, R, T]{outer, combine, combine}
}

// join returns nil if the two give no result.
func (j joiner[L, R, T]) join(l *L, r *R) *T {
	if l != nil && (r != nil || j.kind != inner) || r != nil && j.kind == outer {
		return new(j.combine(l, r))
	}
	return nil
}

// JoinTables is a stage with a row for each key that both tables have.
func JoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(L, R) T, c codec.Codec[T]) *Table[T] {
	return joinTables(name, left, right, innerJoiner(combine), c)
}

// LeftJoinTables is [JoinTables] with a row for each key of the left table. combine is given nil for a missing row.
func LeftJoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(L, *R) T, c codec.Codec[T]) *Table[T] {
	return joinTables(name, left, right, leftJoiner(combine), c)
}

// OuterJoinTables is [JoinTables] with a row for each key of either table. combine is given nil for a missing row.
func OuterJoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(*L, *R) T, c codec.Codec[T]) *Table[T] {
	return joinTables(name, left, right, outerJoiner(combine), c)
}

func joinTables[L, R, T any](name string, l *Table[L], r *Table[R], j joiner[L, R, T], c codec.Codec[T]) *Table[T] {
	l.node.needs(j.given)
	stage := newStage(l.node.app, name, c, string(j.kind)+"Tables", l.describe(), r.describe(), describe(c))
	lefts, rights := tableInbox(stage.stage, "left", l), tableInbox(stage.stage, "right", r)
	leftRow, rightRow := newSlot(stage, "left", l.node.codec), newSlot(stage, "right", r.node.codec)
	out := resultOf(stage, lefts.input, rights.input)
	bind(stage, lefts, func(ctx *goka.Context[T], m message[L]) error {
		leftRow.set(ctx, m.row())
		out.set(ctx, j.join(m.row(), rightRow.get(ctx)))
		return nil
	})
	bind(stage, rights, func(ctx *goka.Context[T], m message[R]) error {
		rightRow.set(ctx, m.row())
		out.set(ctx, j.join(leftRow.get(ctx), m.row()))
		return nil
	})
	return out
}
