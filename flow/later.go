package flow

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// laterRows stands before an inlet's handler, and lets a row or a deletion through only if it is its key's latest. Within
// a lane that is the last to arrive. Between lanes it is the one that a view would take, which is mostly the one with the later time.
//
// What it has last let through is the key's [record.Winner]. That is kept in the key's metadata, which views do not show. It
// needs no timer, which would have the sources paced: the engine drops that of a deletion once the watermark has passed it.
type laterRows struct {
	in     *input
	index  int   // of the inlet in its stage
	lateBy int64 // of its messages

	notesSince bool // of each key, for a stage that cannot tell when its oldest version began
}

// keepLater is for an inlet whose messages replace each other.
func (in inlet) keepLater() {
	if !in.hasOneLane() {
		in.trackLanes()
		in.later = &laterRows{in: in.input, index: slices.Index(in.stage.inputs, in.input), lateBy: in.stage.lateBy.Milliseconds()}
	}
}

// keepLaterOfSource does nothing for a table that a stage has made, whose keys each come from one partition.
func (in inlet) keepLaterOfSource() {
	if comeFromOneSource(in.edges) {
		in.keepLater()
		in.lanes.ofTable = in.edges[0].sender
	}
}

func comeFromOneSource(edges []edge) bool { return len(edges) == 1 && edges[0].sender.isSource() }

// warnOfStrays is for a step that writes out a table. If that comes from a source through no stage, nothing knows a key's later row.
func (o *outlet) warnOfStrays() *outlet {
	if !comeFromOneSource(o.edges) {
		return o
	}
	partitioner, warned := o.edges[0].sender.declared.Partitioner, new(atomic.Bool)
	o.then(func(f *frame.Frame, _ message) {
		if home, keyed := partitioner.Partition(f.Record.Key, f.Partitions); keyed && home != f.Partition && !warned.Load() && !warned.Swap(true) {
			f.Input.Logger.Warn("a source table has a key outside its home partition, as after it has grown, and is written out through no stage: "+
				"put Store before the output, or an older row may replace a later one", "topic", f.Input.Topic, "partition", f.Partition, "offset", f.Record.Offset)
		}
	})
	return o
}

// stateIsRow is an input's storedRow if its stage stores each row as it was sent.
func stateIsRow(f *frame.Frame) []byte { return f.State }

func (l *laterRows) handle(f *frame.Frame, middleware []goka.Middleware, m message) error {
	a, ok := readArrival(f, m)
	if !ok {
		return nil
	}
	w := record.Winner{Inlet: l.index, Placement: a.Placement, Stray: a.isStray()}
	was, found := f.Winners.Of(l.index)
	switch {
	case !found: // the key is new, or its row is from a release that kept no winners
	case was.Partition == a.Partition && was.Hidden != nil && a.clearsUp():
		w = record.Winner{Inlet: l.index, Placement: was.HiddenFrom}
		if m, ok = l.messageWith(f, was.Hidden); !ok {
			return nil
		}
	case was.Partition == a.Partition:
		w.Hidden, w.HiddenFrom = was.Hidden, was.HiddenFrom
		if was.Timestamp > w.Timestamp && was.Timestamp <= f.Input.Now().UnixMilli() {
			w.Timestamp = was.Timestamp // or it would matter whether another lane's row came before this one
		}
	case !a.beats(was):
		if was.Stray && was.HasValue && !a.isStray() {
			was.Hidden, was.HiddenFrom = m.encoded, a.Placement
			l.remember(f, was, was.Until != 0)
		}
		if l.in.overtaken != nil && (!a.clearsUp() || a.Timestamp < was.Timestamp) { // an older deletion may be from before the topic grew
			l.in.overtaken(f, m, was.Timestamp)
		}
		return nil
	case a.isStray() && was.IsValueAt(a.home) && l.in.storedRow != nil:
		w.Hidden, w.HiddenFrom = l.in.storedRow(f), was.Placement
	case a.isStray():
		w.Hidden, w.HiddenFrom = was.Hidden, was.HiddenFrom
	}
	if err := l.in.handle(f, middleware, m); err != nil || f.Err != nil {
		return err
	}
	if l.notesSince {
		w.Since, w.RowsSince = startOf(was, found, changeTime(f), m.deleted)
	}
	l.remember(f, w, m.deleted)
	return nil
}

// startOf returns a winner's Since and RowsSince after a change. was is the former winner, if one was found.
func startOf(was record.Winner, found bool, at int64, deleted bool) (since, rowsSince int64) {
	switch {
	case !found && deleted:
		return at, record.Never
	case !found:
		return at, 0
	case was.RowsSince == record.Never && !deleted:
		return was.Since, at
	}
	return was.Since, was.RowsSince
}

// clearsUp reports whether it is a deletion outside its key's home, which is how a leftover is removed.
func (a arrival) clearsUp() bool { return a.isStray() && !a.HasValue }

// beats is for a winner of another lane. As in a view, a value in its home yields only to a value.
func (a arrival) beats(was record.Winner) bool {
	switch {
	case a.clearsUp() && (was.IsValueAt(a.home) || was.Hidden != nil):
		return false
	case a.IsValueAt(a.home) && was.Stray && !was.HasValue:
		return true
	}
	return a.Supersedes(was.Placement, a.home)
}

func (l *laterRows) messageWith(f *frame.Frame, row []byte) (_ message, ok bool) {
	m := messageOf(f, payload{encoded: row, format: l.in.format})
	if l.in.format.decode == nil {
		return m, true
	}
	stored, ok := l.in.format.storedSide(f, row)
	m.value = stored.value
	return m, ok
}

// In a join with a stream, the watermark is the stream's, and says nothing of how far the table's
// sources are read. So there a deletion is remembered for a time by the wall clock.
const deletionMemory = 24 * time.Hour

func forgetDeletionLater(f *frame.Frame) (until int64) {
	due := f.Input.Now().Add(deletionMemory)
	f.Fail(f.SetTimer(forgetTimer, record.WallClock, due))
	return due.UnixMilli()
}

// remember keeps a winner without a row only while an older row may still be on its way.
func (l *laterRows) remember(f *frame.Frame, w record.Winner, deleted bool) {
	if w.Until = 0; deleted && w.Hidden == nil {
		w.Until = min(w.Timestamp, record.Never-l.lateBy-1) + l.lateBy + 1
		if l.in.goesFirst {
			w.Until = forgetDeletionLater(f)
		}
	}
	had := f.Winners != nil
	if f.Winners = f.Winners.With(w); w.Until != 0 {
		f.Winners = f.Winners.After(f.Watermark)
	}
	f.Changed = f.Changed || had || f.Winners != nil
	f.Fail(f.Fits())
}
