package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// A joinKind says which rows or events give a result without a partner.
type joinKind string

const (
	inner joinKind = "Join"
	left  joinKind = "LeftJoin"
	outer joinKind = "OuterJoin"
)

// A joiner is any kind of join's function, with the format of its results.
type joiner struct {
	kind    joinKind
	given   any // the user's function
	combine func(l, r side) any
	format  *format
}

func innerJoiner[L, R, T any](combine func(L, R) T, c codec.Codec[T]) joiner {
	return joiner{inner, combine, func(l, r side) any { return combine(as[L](l.value), as[R](r.value)) }, formatOf(c)}
}

func leftJoiner[L, R, T any](combine func(L, *R) T, c codec.Codec[T]) joiner {
	return joiner{left, combine, func(l, r side) any { return combine(as[L](l.value), pointerTo[R](r)) }, formatOf(c)}
}

func outerJoiner[L, R, T any](combine func(*L, *R) T, c codec.Codec[T]) joiner {
	return joiner{outer, combine, func(l, r side) any { return combine(pointerTo[L](l), pointerTo[R](r)) }, formatOf(c)}
}

// joins reports whether two sides give a result.
func (j joiner) joins(l, r side) bool {
	return l.present && (r.present || j.kind != inner) || r.present && j.kind == outer
}

// JoinTables is a stage with a row for each key that both tables have.
func JoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(L, R) T, c codec.Codec[T]) *Table[T] {
	return tableOf[T](joinTables(name, left.outlet, right.outlet, innerJoiner(combine, c)))
}

// LeftJoinTables is [JoinTables] with a row for each key of the left table. combine is given nil for a missing row.
func LeftJoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(L, *R) T, c codec.Codec[T]) *Table[T] {
	return tableOf[T](joinTables(name, left.outlet, right.outlet, leftJoiner(combine, c)))
}

// OuterJoinTables is [JoinTables] with a row for each key of either table. combine is given nil for a missing row.
func OuterJoinTables[L, R, T any](name string, left *Table[L], right *Table[R], combine func(*L, *R) T, c codec.Codec[T]) *Table[T] {
	return tableOf[T](joinTables(name, left.outlet, right.outlet, outerJoiner(combine, c)))
}

func joinTables(name string, l, r *outlet, j joiner) result {
	l.needs(j.given)
	s := newStage(l.app, name, string(j.kind)+"Tables", l.describeRows(), r.describeRows(), j.format.description)
	s.sight, s.combines = seesLatest, true
	lefts, rights := s.takeTable("left", l), s.takeTable("right", r)
	leftRow, rightRow := s.keepSlot("left", l.format), s.keepSlot("right", r.format)
	lefts.storedRow, rights.storedRow = leftRow.bytes, rightRow.bytes
	out := s.result(j.format, lefts, rights)
	join := func(f *frame.Frame, l, r side) {
		if j.joins(l, r) {
			out.replace(f, j.combine(l, r))
		} else {
			out.delete(f)
		}
	}
	lefts.bind(func(f *frame.Frame, m message) {
		leftRow.set(f, m.encoded)
		if partner, ok := rightRow.get(f); ok {
			join(f, m.side(), partner)
		}
	})
	rights.bind(func(f *frame.Frame, m message) {
		rightRow.set(f, m.encoded)
		if partner, ok := leftRow.get(f); ok {
			join(f, partner, m.side())
		}
	})
	return out
}
