package flow

import (
	"fmt"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A Table has one row of type T for each key, which can change or be deleted. Any number of steps may follow it.
type Table[T any] struct {
	outlet *outlet
	topic  goka.Table[T] // zero unless it is a source or a stage's result
}

func tableOf[T any](r result) *Table[T] {
	c, _ := r.format.codec.(codec.Codec[T]) // a missing one has been reported
	return &Table[T]{r.outlet, goka.NewTable(r.table, c)}
}

// FromTable brings a table into an app. A null value deletes its row. Of a key's
// rows in several partitions, as after the topic has grown, it has the one that a view has.
func FromTable[T any](app *App, topic goka.Table[T], options ...SourceOption) *Table[T] {
	in, rows := app.addSource(topic, formatOf(topic.Codec()), options)
	in.dateRows(rows, func(row any) side { return side{row, true} })
	if in.keys != nil { // the topic has other keys than the table
		return &Table[T]{outlet: rows}
	}
	return &Table[T]{rows, topic}
}

// Topic returns the table's topic, for a view or for goka.Local. The result of
// [Table.Filter], [MapTable], [FromChanges] or [DecodeKeys] has none until it is given one by [Table.Store].
func (t *Table[T]) Topic() goka.Table[T] {
	topic := t.topic
	if topic.Name() == "" {
		topology.Refuse(&topic, t.outlet.missingTopic().Err)
	}
	return topic
}

func (o *outlet) missingTopic() topology.Topic {
	return topology.Topic{Err: fmt.Errorf("a table that is filtered or mapped from %s has no topic: give it one with Store", o.origin)}
}

// Filter keeps the rows for which keep returns true. A row that no longer passes is deleted.
func (t *Table[T]) Filter(keep func(key string, row T) bool) *Table[T] {
	return &Table[T]{outlet: t.outlet.filterRows(keep, erase(keep))}
}

func (o *outlet) filterRows(given any, keep func(string, any) bool) *outlet {
	out := newOutlet(o.through(given), o.format)
	out.hasUndatedDeletions = false // a row that does not pass has a time, and an earlier one must not undo its deletion
	o.then(func(f *frame.Frame, m message) {
		if !m.deleted && !keep(m.key, m.value) {
			m = m.deletion()
		}
		out.push(f, m)
	}, given)
	return out
}

// MapTable turns each row into another.
func MapTable[T, U any](t *Table[T], convert func(key string, row T) U, c codec.Codec[U]) *Table[U] {
	return &Table[U]{outlet: t.outlet.mapValues(convert, func(key string, row any) any { return convert(key, as[T](row)) }, formatOf(c))}
}

// Unchain is [Stream.Unchain] for a table's changes.
func (t *Table[T]) Unchain() *Table[T] { return &Table[T]{t.outlet.unchain(), t.topic} }

// Store is a stage that keeps the rows, so that a view can read them.
func (t *Table[T]) Store(name string, options ...StageOption) *Table[T] {
	return tableOf[T](t.outlet.store(name, options))
}

func (o *outlet) store(name string, options []StageOption) result {
	s := newStage(o.app, name, "Store", o.describeRows())
	s.sight = seesLatest
	in := s.takeTable("in", o)
	out := in.expireLatest(s.keepRows(in), options)
	out.hasUndatedDeletions = o.hasUndatedDeletions
	return out
}

// To writes each change to a topic, which must exist. A deletion is a null value.
func (t *Table[T]) To(topic goka.Table[T]) {
	t.outlet.warnOfStrays().writeTo(topic, formatOf(topic.Codec()))
}

// Updates returns an event for each row that is added or changed, and none for a deletion.
// It keeps no state. For deletions, or the row before, use [Changes].
func (t *Table[T]) Updates() *Stream[T] { return &Stream[T]{t.outlet.updates()} }

func (o *outlet) updates() *outlet {
	o.show()
	out := newOutlet(o.provenance, o.format)
	o.then(func(f *frame.Frame, m message) {
		if !m.deleted {
			out.push(f, m)
		}
	})
	return out
}

// describeRows includes where they come from, since a stage that has stored some must not go on with another table's.
func (o *outlet) describeRows() string { return o.format.description + " from " + o.origin }
