package flow

import (
	"reflect"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/record"
)

// A message is what passes from step to step: an event of a stream, or the new state of a table's row.
type message[T any] struct {
	key     string
	keyless bool // its key is null
	at      time.Time
	value   T
	deleted bool // the row is gone, and the value is zero
	readBy  any  // the codec that has decoded the value from the record at hand; nil once a step has made another
}

// messageOf gives a value the key and event time of what is being handled.
func messageOf[T any](e goka.Event, value T) message[T] {
	return message[T]{key: e.Key(), keyless: !e.HasKey(), at: e.EventTime(), value: value}
}

// decodedMessage is messageOf for the value of the record that is being handled.
func decodedMessage[T any](e goka.Event, value T, c codec.Codec[T]) message[T] {
	m := messageOf(e, value)
	m.readBy = c
	return m
}

func deletionOf[T any](e goka.Event) message[T] {
	return message[T]{key: e.Key(), keyless: !e.HasKey(), at: e.EventTime(), deleted: true}
}

// withValue keeps all else of a message.
func withValue[T, U any](m message[T], value U) message[U] {
	return message[U]{m.key, m.keyless, m.at, value, m.deleted, nil}
}

// row returns nil for a deletion.
func (m message[T]) row() *T {
	if m.deleted {
		return nil
	}
	return &m.value
}

// emitTo also passes on the headers of what is being handled. All its emits share their bytes, since there may be thousands.
func (m message[T]) emitTo(e goka.Event, topic goka.Source[T]) {
	var out goka.Message
	if m.deleted {
		out = topic.Tombstone(m.key)
	} else {
		out = topic.Message(m.key, m.value)
	}
	if m.keyless {
		out = out.WithoutKey()
	}
	draft := hidden.Get(record.Message(out.WithTimestamp(m.at)))
	if m.at.IsZero() { // it has no time, and must not be given the present
		draft.Timestamp = time.UnixMilli(0)
	}
	frame.Use(e, "Emit", func(f *frame.Frame) error {
		reencoded := len(f.Record.Headers) > 0 && !m.deleted && isSameCodec(m.readBy, topic.Codec())
		draft.Headers = f.InheritedHeaders(draft.Key, draft.Value, reencoded)
		return f.Emit(draft)
	})
}

func isSameCodec(a, b any) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// A node is a place in the pipeline that steps can follow. Streams and tables both are one.
type node[T any] struct {
	lineage
	codec codec.Codec[T]
	steps []func(goka.Event, message[T])
}

// A lineage says where a node's messages come from.
type lineage struct {
	app    *App
	origin string   // the source's topic, or the stage's name
	inputs []*input // whose handlers run the node's steps

	// lateBy is how far earlier stages may have held a message back behind the watermark. Later windows wait that much longer.
	lateBy time.Duration

	branch branch
}

func newNode[T any](from lineage, c codec.Codec[T]) *node[T] {
	from.app.require(c != nil, "a step after %s has no codec", from.origin)
	return &node[T]{lineage: from, codec: c}
}

// then adds a step. It is also given the user's functions that the step calls.
func (n *node[T]) then(step func(goka.Event, message[T]), functions ...any) {
	n.needs(functions...)
	n.app.require(n.app.compiled == nil, "a step was added after %s when the app was in use already", n.origin)
	if n.app.compiled == nil {
		n.steps = append(n.steps, step)
	}
}

func (l lineage) needs(functions ...any) {
	for _, f := range functions {
		l.app.require(!reflect.ValueOf(f).IsNil(), "a step after %s was given nil for a %T", l.origin, f)
	}
}

func (n *node[T]) push(e goka.Event, m message[T]) {
	for _, step := range n.steps {
		step(e, m)
	}
}

func (n *node[T]) writeTo(topic goka.Source[T]) {
	n.app.require(topic != nil, "To was given nil after %s", n.origin)
	if topic == nil {
		return
	}
	for _, in := range n.inputs {
		in.addOutput(topic)
	}
	n.then(func(e goka.Event, m message[T]) { m.emitTo(e, topic) })
}
