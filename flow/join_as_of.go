package flow

import (
	"bytes"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// AsOf says how far the two sides of a [JoinAsOf] may be out of order.
type AsOf struct {
	// Retention is how far behind the watermark an event may be, and still meet its row. It is required.
	Retention time.Duration

	// Grace is how long each event waits for rows that are written after it, but are dated before. It may be zero.
	// The price is that much delay, and another table and trip. A deploy that changes it from or to zero is refused.
	Grace time.Duration
}

// JoinAsOf is a stage that joins each event with the row that was valid at the event's time. A row is valid from its own time, which
// [RowTime] can take from the row, until the next one's, in whatever order they are written. An event without a row gives no result.
//
// In a table that joins or aggregates, a change that is out of order also replaces the later rows, since they lack it.
func JoinAsOf[L, R, T any](name string, events *Stream[L], rows *Table[R], asOf AsOf, combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinAsOf(name, events.outlet, rows.outlet, asOf, innerJoiner(combine, c))}
}

// LeftJoinAsOf is [JoinAsOf] with a result for each event. combine is given nil for a missing row.
func LeftJoinAsOf[L, R, T any](name string, events *Stream[L], rows *Table[R], asOf AsOf, combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinAsOf(name, events.outlet, rows.outlet, asOf, leftJoiner(combine, c))}
}

func joinAsOf(name string, l, r *outlet, asOf AsOf, j joiner) *outlet {
	keeps := []string{"JoinAsOf", r.describeRows()}
	if r.follows(func(in *input) bool { return in.timeOf != nil }) { // the stored versions would not fit in with the new ones
		keeps = append(keeps, "by a time in the row")
	}
	if asOf.Grace > 0 { // the events that wait would be lost
		keeps = append(keeps, "with a grace")
	}
	s := newStage(l.app, name, keeps...)
	keptFor := s.millis("retention", asOf.Retention, time.Millisecond) + s.millis("grace", asOf.Grace, 0)
	kept := s.keepVersions(l, versions{keptFor: keptFor, knowsStart: true, mayHoldBack: asOf.Grace > 0})
	if asOf.Grace > 0 {
		l = l.delay(s, asOf.Grace)
	}
	out, rows := s.joinWithTable(l, r, j, func(f *frame.Frame) []byte {
		if !s.hasEventTime(f) {
			return nil
		}
		met := kept.at(f, f.EventTime)
		f.Late = met.forgotten || met.row == nil && f.EventTime < f.Watermark-kept.keptFor // a deleted key leaves no trace
		return met.row
	})
	insert := kept.insert
	if r.hasUndatedDeletions {
		insert = kept.insertBesideTombstones
	}
	insert = kept.revising(r, insert)
	rows.bind(func(f *frame.Frame, m message) { insert(f, f.EventTime, bytes.Clone(m.encoded)) })
	rows.overtaken = func(f *frame.Frame, m message, byTime int64) {
		kept.insertOvertaken(f, f.EventTime, bytes.Clone(m.encoded), byTime)
	}
	return out
}

// graceTimer is pending until a key's latest event has waited for the grace, by the wall clock.
const graceTimer = "grace"

// delay holds each event until the watermark is grace past it, or until it has waited that long, since the stream may be quiet.
// It is a stage of its own, so that an event that it lets go still waits for the rows that are on their way to the join.
func (o *outlet) delay(join *stage, grace time.Duration) *outlet {
	s := join.addHelper("grace", "JoinAsOf", o.format.description)
	in := s.takeStream("in", o)
	s.lateBy, s.patient, in.relays = max(s.lateBy, grace), true, true
	out, waiting := newOutlet(s.provenance(in), o.format), s.keepQueue()
	waiting.release = func(f *frame.Frame, _ queued) { in.replay(f, out.push) }
	waiting.dueAt = func(f *frame.Frame, at int64) int64 {
		if _, waits := f.Timer(graceTimer); !waits {
			return 0
		}
		return at + grace.Milliseconds()
	}
	s.onTimer = func(f *frame.Frame, middleware []goka.Middleware) error {
		if f.Firing.Name != graceTimer {
			return waiting.onTimer(f, middleware)
		}
		waiting.schedule(f)
		return nil
	}
	in.bind(func(f *frame.Frame, m message) {
		switch due := f.EventTime + grace.Milliseconds(); {
		case !s.hasEventTime(f):
		case due <= f.Watermark:
			out.push(f, m)
		default:
			f.Fail(f.SetTimer(graceTimer, record.WallClock, f.Input.Now().Add(grace)))
			waiting.add(f, f.EventTime, heldOf(f).encode())
			if next, pending := f.Earliest(record.EventClock); !pending || due < next.Due {
				waiting.schedule(f)
			}
		}
	})
	return out
}
