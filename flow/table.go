package flow

import (
	"fmt"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/topology"
)

// A Table has one row of type T for each key, which can change or be deleted. Any number of steps may follow it.
type Table[T any] struct {
	node  *node[T]
	topic goka.Table[T] // zero unless it is a source or a stage's result
}

// FromTable brings a table into an app. A null value deletes its row.
func FromTable[T any](app *App, topic goka.Table[T]) *Table[T] {
	from, input := addSource(app, topic)
	app.sources.graph.Input(input.OnNull(func(ctx *goka.Context[goka.None]) error {
		from.push(ctx, deletionOf[T](ctx))
		return nil
	}))
	return &Table[T]{from, topic}
}

// Topic returns the table's topic, for a view or for goka.Local. The result of
// [Table.Filter] or [MapTable] has none until it is given one by [Table.Store].
func (t *Table[T]) Topic() goka.Table[T] {
	topic := t.topic
	if topic.Name() == "" {
		hidden.Set(&topic, topology.Topic{Err: fmt.Errorf("a table that is filtered or mapped from %s has no topic: give it one with Store", t.node.origin)})
	}
	return topic
}

// Filter keeps the rows for which keep returns true. A row that no longer passes is deleted.
func (t *Table[T]) Filter(keep func(key string, row T) bool) *Table[T] {
	out := newNode(t.node.through(keep), t.node.codec)
	t.node.then(func(e goka.Event, m message[T]) {
		if !m.deleted && !keep(m.key, m.value) {
			m.value, m.deleted = *new(T), true
		}
		out.push(e, m)
	}, keep)
	return &Table[T]{node: out}
}

// MapTable turns each row into another.
func MapTable[T, U any](t *Table[T], convert func(key string, row T) U, c codec.Codec[U]) *Table[U] {
	out := newNode(t.node.through(convert), c)
	t.node.then(func(e goka.Event, m message[T]) {
		var value U
		if !m.deleted {
			value = convert(m.key, m.value)
		}
		out.push(e, withValue(m, value))
	}, convert)
	return &Table[U]{node: out}
}

// Store is a stage that keeps the rows, so that a view can read them.
func (t *Table[T]) Store(name string) *Table[T] {
	stage := newStage(t.node.app, name, t.node.codec, "Store", t.describe())
	return keepRows(stage, tableInbox(stage.stage, "in", t))
}

// To writes each change to a topic, which must exist. A deletion is a null value.
func (t *Table[T]) To(topic goka.Table[T]) { t.node.writeTo(topic) }

// Updates returns an event for each row that is added or changed, and none for a deletion.
// It keeps no state. For deletions, or the row before, use [Changes].
func (t *Table[T]) Updates() *Stream[T] {
	out := newNode(t.node.lineage, t.node.codec)
	t.node.then(func(e goka.Event, m message[T]) {
		if !m.deleted {
			out.push(e, m)
		}
	})
	return &Stream[T]{out}
}

// A Change is what became of a row. Before is nil if it is new, and After if it was deleted.
type Change[T any] struct{ Before, After *T }

// Changes is a stage that keeps a table's rows, and returns an event for each change.
func Changes[T any](name string, t *Table[T]) *Stream[Change[T]] {
	stage := newStage(t.node.app, name, t.node.codec, "Changes", t.describe())
	in := tableInbox(stage.stage, "in", t)
	out := newNode(stage.lineage(in.input), changeCodec(t.node.codec))
	bind(stage, in, func(ctx *goka.Context[T], m message[T]) error {
		before := valueOf(ctx)
		if before != nil && !m.deleted {
			ctx.Delete() // or the new row would get the fields of the old one that T lacks
		}
		if setRow(ctx, m.row()) {
			out.push(ctx, messageOf(ctx, Change[T]{before, m.row()}))
		}
		return nil
	})
	return &Stream[Change[T]]{out}
}

// describe includes where the rows come from, since a stage that has stored some must not go on with another table's.
func (t *Table[T]) describe() string { return describe(t.node.codec) + " from " + t.node.origin }

// resultOf returns the table of a stage whose values are its rows.
func resultOf[T any](s typedStage[T], inputs ...*input) *Table[T] {
	return &Table[T]{newNode(s.lineage(inputs...), s.table.Codec()), s.table}
}

// set stores the row of the key at hand, or deletes it if it is nil, and tells the steps that follow.
func (t *Table[T]) set(ctx *goka.Context[T], row *T) {
	switch changed := setRow(ctx, row); {
	case changed && row == nil:
		t.node.push(ctx, deletionOf[T](ctx))
	case changed:
		t.node.push(ctx, messageOf(ctx, *row))
	}
}

func keepRows[T any](s typedStage[T], in inbox[T]) *Table[T] {
	out := resultOf(s, in.input)
	bind(s, in, func(ctx *goka.Context[T], m message[T]) error {
		out.set(ctx, m.row())
		return nil
	})
	return out
}

// setRow returns false for the deletion of a row that is not there.
func setRow[T any](ctx *goka.Context[T], row *T) (changed bool) {
	switch {
	case row != nil:
		ctx.SetValue(*row)
	case ctx.Exists():
		ctx.Delete()
	default:
		return false
	}
	return true
}

// valueOf returns nil if the key has no value.
func valueOf[T any](ctx *goka.Context[T]) *T {
	if !ctx.Exists() {
		return nil
	}
	return new(ctx.Value())
}

// A slot holds one more value for each key, beside the row that views see.
type slot[T any] struct{ entries goka.Map[string, T] }

func newSlot[S, T any](s typedStage[S], name string, c codec.Codec[T]) slot[T] {
	entries := goka.NewMap[string](name, c)
	s.graph.Keep(entries)
	return slot[T]{entries}
}

func (s slot[T]) get(e goka.Event) *T {
	if value, found := s.entries.Of(e).Get(""); found {
		return &value
	}
	return nil
}

// set empties the slot if it is given nil.
func (s slot[T]) set(e goka.Event, value *T) {
	if value != nil {
		s.entries.Of(e).Put("", *value)
	} else if entries := s.entries.Of(e); entries.Len() > 0 {
		entries.Delete("")
	}
}
