package flow

import (
	"bytes"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
)

// JoinStreamTable is a stage that joins each event with the row that its key had at the event's time, live or from a backlog.
// An event from before its key's oldest row meets that one. An event without a row gives no result, and
// a change of a row gives none either. Each event waits until the table has all rows that were written before it.
//
// A table that joins or aggregates may get its changes out of order. An event may then meet a row that has later ones too.
//
// Former rows are kept for events that are up to a minute out of order, or up to an hour old after a silence. One that is more
// out of order is counted as late, and may meet a newer row. For such events, or for rows that come late, use [JoinAsOf].
func JoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreamTable(name, events.outlet, rows.outlet, innerJoiner(combine, c))}
}

// LeftJoinStreamTable is [JoinStreamTable] with a result for each event. combine is given nil for a missing row.
func LeftJoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreamTable(name, events.outlet, rows.outlet, leftJoiner(combine, c))}
}

// maxDisorder is how far behind the watermark an event may be, and still meet the row of its time.
const maxDisorder = time.Minute

// maxStall is how old the events of an idle stream may be, as after its writer has been stopped, and still meet the rows of their times.
const maxStall = time.Hour

func joinStreamTable(name string, l, r *outlet, j joiner) *outlet {
	s := newStage(l.app, name, "JoinStreamTable", r.describeRows())
	kept := s.keepVersions(l, versions{keptFor: maxDisorder.Milliseconds(), stall: maxStall.Milliseconds()})
	out, rows := s.joinWithTable(l, r, j, func(f *frame.Frame) []byte {
		if f.EventTime == 0 {
			return f.State
		}
		f.Late = f.EventTime < f.Watermark-kept.keptFor // a dropped version leaves no trace
		return kept.at(f, f.EventTime).row
	})
	add := kept.revising(r, kept.add)
	rows.bind(func(f *frame.Frame, m message) { add(f, changeTime(f), bytes.Clone(m.encoded)) })
	if later := rows.later; later != nil {
		later.notesSince = true
		rows.overtaken = func(f *frame.Frame, m message, _ int64) {
			w, _ := f.Winners.Of(later.index)
			kept.addOvertaken(f, changeTime(f), m.encoded, &w)
			f.Winners, f.Changed = f.Winners.With(w), true
		}
	}
	return out
}

// changeTime returns when the change at hand counts from. One that is dated far ahead would hide all later changes until then.
func changeTime(f *frame.Frame) int64 {
	if now := f.Input.Now().UnixMilli(); f.EventTime > now+handlers.DefaultTime().FutureBound.Milliseconds() {
		return now
	}
	return f.EventTime
}

// joinWithTable gives the stage its two inlets, and leaves the table's to be bound. rowFor returns what the event at hand meets.
func (s *stage) joinWithTable(l, r *outlet, j joiner, rowFor func(*frame.Frame) []byte) (out *outlet, rows inlet) {
	l.needs(j.given)
	events, rows := s.takeStream("left", l), s.takeTable("right", r)
	rows.goesFirst, s.lateBy = true, l.lateBy
	events.relays, rows.storedRow = true, stateIsRow
	out = newOutlet(s.provenance(events), j.format)
	events.bind(func(f *frame.Frame, m message) {
		if row, ok := r.format.storedSide(f, rowFor(f)); ok && f.Err == nil && j.joins(m.side(), row) {
			out.push(f, m.withValue(j.combine(m.side(), row)))
		}
	})
	return out, rows
}
