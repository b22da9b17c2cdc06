package flow

import (
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// A Stream is a series of events of type T, each with a key and an event time. Any number of steps may follow it.
type Stream[T any] struct{ node *node[T] }

// From brings a topic into an app. An event's time is its record's timestamp, and a null value is an error.
func From[T any](app *App, topic goka.Stream[T]) *Stream[T] {
	from, input := addSource(app, topic)
	app.sources.graph.Input(input)
	return &Stream[T]{from}
}

// FromTimed is [From] for events that hold their own time.
func FromTimed[T any](app *App, topic goka.Stream[T], timeOf func(T) time.Time) *Stream[T] {
	from, input := addSource(app, topic)
	from.needs(timeOf)
	app.sources.graph.Input(input.EventTime(timeOf))
	return &Stream[T]{from}
}

func addSource[T any](app *App, topic goka.Source[T]) (*node[T], goka.Input[goka.None, T]) {
	known := slices.ContainsFunc(app.sources.inputs, func(in *input) bool { return in.topic == topic.Name() })
	app.require(!known, "topic %s is brought into the app twice: use the first stream or table for all that needs it", topic.Name())
	in := &input{stage: app.sources.stage, topic: topic.Name()}
	app.sources.inputs = append(app.sources.inputs, in)
	from := &node[T]{lineage: lineage{app: app, origin: in.topic, inputs: []*input{in}}, codec: topic.Codec()}
	return from, goka.On(topic, func(ctx *goka.Context[goka.None], value T) error {
		from.push(ctx, decodedMessage(ctx, value, from.codec))
		return nil
	})
}

// Filter keeps the events for which keep returns true.
func (s *Stream[T]) Filter(keep func(key string, value T) bool) *Stream[T] {
	kept, _ := s.Split(keep)
	return kept
}

// Split parts the events for which a test holds from the others.
func (s *Stream[T]) Split(test func(key string, value T) bool) (passed, others *Stream[T]) {
	tested := s.node.through(test)
	yes, no := newNode(tested, s.node.codec), newNode(tested.along("others"), s.node.codec)
	s.node.then(func(e goka.Event, m message[T]) {
		if test(m.key, m.value) {
			yes.push(e, m)
		} else {
			no.push(e, m)
		}
	}, test)
	return &Stream[T]{yes}, &Stream[T]{no}
}

// KeyBy gives each event a new key, by which later stages keep their state. A null key is given as "", and
// stays null if newKey returns "" for it but not for another key, which it is called with to find out.
func (s *Stream[T]) KeyBy(newKey func(key string, value T) string) *Stream[T] {
	out := newNode(s.node.through(newKey), s.node.codec)
	s.node.then(func(e goka.Event, m message[T]) {
		m.key = newKey(m.key, m.value)
		m.keyless = m.keyless && frame.StaysNull(newKey, m.value, m.key)
		out.push(e, m)
	}, newKey)
	return &Stream[T]{out}
}

// Merge returns the events of both streams, with the codec of s.
func (s *Stream[T]) Merge(other *Stream[T]) *Stream[T] {
	a, b := s.node, other.node
	a.app.require(a.app == b.app, "%s is merged with %s, which belongs to app %s", a.origin, b.origin, b.app.name)
	out := newNode(lineage{a.app, a.origin, slices.Concat(a.inputs, b.inputs), max(a.lateBy, b.lateBy), a.branch}, a.codec)
	a.then(out.push)
	b.then(out.push)
	return &Stream[T]{out}
}

// To writes each event to a topic, which must exist, with its event time as the record's timestamp.
// A time for which the topic would refuse the record, or delete it early, goes into the header goka-timestamp.
func (s *Stream[T]) To(topic goka.Stream[T]) { s.node.writeTo(topic) }

// ToTable is a stage that keeps each key's latest event, in the order of their arrival.
func (s *Stream[T]) ToTable(name string) *Table[T] {
	stage := newStage(s.node.app, name, s.node.codec, "ToTable", describe(s.node.codec))
	return keepRows(stage, streamInbox(stage.stage, "in", s))
}

// Map turns each event's value into another.
func Map[T, U any](s *Stream[T], convert func(key string, value T) U, c codec.Codec[U]) *Stream[U] {
	out := newNode(s.node.through(convert), c)
	s.node.then(func(e goka.Event, m message[T]) { out.push(e, withValue(m, convert(m.key, m.value))) }, convert)
	return &Stream[U]{out}
}

// FlatMap turns each event into any number, which have its key and time.
func FlatMap[T, U any](s *Stream[T], convert func(key string, value T) []U, c codec.Codec[U]) *Stream[U] {
	out := newNode(s.node.through(convert), c)
	s.node.then(func(e goka.Event, m message[T]) {
		for _, value := range convert(m.key, m.value) {
			out.push(e, withValue(m, value))
		}
	}, convert)
	return &Stream[U]{out}
}
