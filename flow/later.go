package flow

import (
	"slices"
	"sync/atomic"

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
}

// keepLater is for an inlet whose messages replace each other.
func (in inlet) keepLater() {
	if !in.hasOneLane() {
		in.trackLanes()
		in.later = &laterRows{in.input, slices.Index(in.stage.inputs, in.input), in.stage.lateBy.Milliseconds()}
	}
}

// keepLaterOfSource does nothing for a table that a stage has made, whose keys each come from one partition.
func (in inlet) keepLaterOfSource() {
	if comeFromOneSource(in.edges) {
		in.keepLater()
		if source := in.edges[0].sender; source.declared.IsTable {
			in.lanes.ofTable = source
		}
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
	switch was, found := f.Winners.Of(l.index); {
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
		if l.in.overtaken != nil && !a.clearsUp() {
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
	l.remember(f, w, m.deleted)
	return nil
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

// remember keeps a winner without a row only while an older row may still be on its way.
func (l *laterRows) remember(f *frame.Frame, w record.Winner, deleted bool) {
	if w.Until = 0; deleted && w.Hidden == nil {
		w.Until = min(w.Timestamp, record.Never-l.lateBy-1) + l.lateBy + 1
	}
	had := f.Winners != nil
	if f.Winners = f.Winners.With(w); w.Until != 0 {
		f.Winners = f.Winners.After(f.Watermark)
	}
	f.Changed = f.Changed || had || f.Winners != nil
	f.Fail(f.Fits())
}
