package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// JoinStreamTable is a stage that joins each event with the row that its key has when it arrives.
// An event without a row gives no result, and a change of a row gives none either.
//
// When a partition starts, its events wait until the table has caught up with all that its sources hold.
func JoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreamTable(name, events.outlet, rows.outlet, innerJoiner(combine, c))}
}

// LeftJoinStreamTable is [JoinStreamTable] with a result for each event. combine is given nil for a missing row.
func LeftJoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreamTable(name, events.outlet, rows.outlet, leftJoiner(combine, c))}
}

func joinStreamTable(name string, l, r *outlet, j joiner) *outlet {
	l.needs(j.given)
	s := newStage(l.app, name, "JoinStreamTable", r.describeRows())
	events, rows := s.takeStream("left", l), s.takeTable("right", r)
	rows.goesFirst, s.lateBy = true, l.lateBy
	events.relays, rows.storedRow = true, stateIsRow
	out := newOutlet(s.provenance(events), j.format)
	events.bind(func(f *frame.Frame, m message) {
		if row, ok := r.format.storedSide(f, f.State); ok && j.joins(m.side(), row) {
			out.push(f, m.withValue(j.combine(m.side(), row)))
		}
	})
	rows.bind(func(f *frame.Frame, m message) { storeAsRead(f, m) })
	return out
}
