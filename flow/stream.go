package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A Stream is a series of events of type T, each with a key and an event time. Any number of steps may follow it.
type Stream[T any] struct{ outlet *outlet }

// From brings a topic into an app. An event's time is its record's timestamp, and a null value is an error.
// With [goka.NewStreamPattern] it brings in all topics that match, also those that appear later, but none of the app's own.
func From[T any](app *App, topic goka.Stream[T], options ...SourceOption) *Stream[T] {
	return &Stream[T]{app.addStream(topic, formatOf(topic.Codec()), nil, options)}
}

// FromTimed is [From] for events that hold their own time.
func FromTimed[T any](app *App, topic goka.Stream[T], timeOf func(T) time.Time, options ...SourceOption) *Stream[T] {
	events := app.addStream(topic, formatOf(topic.Codec()), func(value any) (time.Time, bool) { return timeOf(as[T](value)), true }, options)
	events.needs(timeOf)
	return &Stream[T]{events}
}

func (app *App) addStream(topic goka.Topic, c *format, timeOf func(any) (time.Time, bool), options []SourceOption) *outlet {
	in, events := app.addSource(topic, c, options)
	in.timeOf, in.refusesNull = timeOf, true
	app.require(in.rowTime == nil, "source %s is a stream, and RowTime is for a table: use FromTimed", in.name())
	return events
}

// Filter keeps the events for which keep returns true.
func (s *Stream[T]) Filter(keep func(key string, value T) bool) *Stream[T] {
	kept, _ := s.outlet.split(keep, erase(keep))
	return &Stream[T]{kept}
}

// Split parts the events for which a test holds from the others.
func (s *Stream[T]) Split(test func(key string, value T) bool) (passed, others *Stream[T]) {
	yes, no := s.outlet.split(test, erase(test))
	return &Stream[T]{yes}, &Stream[T]{no}
}

func (o *outlet) split(given any, test func(string, any) bool) (yes, no *outlet) {
	tested := o.through(given)
	yes, no = newOutlet(tested, o.format), newOutlet(tested.along("others"), o.format)
	o.then(func(f *frame.Frame, m message) {
		if test(m.key, m.value) {
			yes.push(f, m)
		} else {
			no.push(f, m)
		}
	}, given)
	return yes, no
}

// KeyBy gives each event a new key, by which later stages keep their state. A null key is given as "", and
// stays null if newKey returns "" for it but not for another key, which it is called with to find out.
func (s *Stream[T]) KeyBy(newKey func(key string, value T) string) *Stream[T] {
	return &Stream[T]{s.outlet.keyBy(newKey, erase(newKey))}
}

func (o *outlet) keyBy(given any, newKey func(string, any) string) *outlet {
	out := newOutlet(o.through(given).with(edge{key: topology.NewKey}), o.format)
	o.then(func(f *frame.Frame, m message) {
		m.key = newKey(m.key, m.value)
		m.keyless = m.keyless && frame.StaysNull(newKey, m.value, m.key)
		out.push(f, m)
	}, given)
	return out
}

// Merge returns the events of both streams, with the codec of s. If other has another, a stage gets its events encoded anew.
func (s *Stream[T]) Merge(other *Stream[T]) *Stream[T] {
	return &Stream[T]{merge(s.outlet, other.outlet)}
}

func merge(a, b *outlet) *outlet {
	a.app.require(a.app == b.app, "%s is merged with %s, which belongs to app %s", a.origin, b.origin, b.app.name)
	out := newOutlet(provenance{app: a.app, origin: a.origin, edges: joinEdges(a.edges, b.edges...), lateBy: max(a.lateBy, b.lateBy), branch: a.branch}, a.format)
	a.then(out.push)
	b.then(out.push)
	return out
}

// Unchain returns the same events, but the next stage gets them through Kafka even if
// their key has not changed. The stages before it then go on while that one retries, and a failure there takes nothing of theirs back.
func (s *Stream[T]) Unchain() *Stream[T] { return &Stream[T]{s.outlet.unchain()} }

// To writes each event to a topic, which must exist, with its event time as the record's timestamp.
// A time for which the topic would refuse the record, or delete it early, goes into the header goka-timestamp.
func (s *Stream[T]) To(topic goka.Stream[T]) { s.outlet.writeTo(topic, formatOf(topic.Codec())) }

// Map turns each event's value into another.
func Map[T, U any](s *Stream[T], convert func(key string, value T) U, c codec.Codec[U]) *Stream[U] {
	return &Stream[U]{s.outlet.mapValues(convert, func(key string, value any) any { return convert(key, as[T](value)) }, formatOf(c))}
}

// FlatMap turns each event into any number, which have its key and time.
func FlatMap[T, U any](s *Stream[T], convert func(key string, value T) []U, c codec.Codec[U]) *Stream[U] {
	return &Stream[U]{s.outlet.flatMap(convert, func(key string, value any) []any {
		typed := convert(key, as[T](value))
		values := make([]any, len(typed))
		for i := range typed {
			values[i] = typed[i]
		}
		return values
	}, formatOf(c))}
}

func (o *outlet) flatMap(given any, convert func(string, any) []any, c *format) *outlet {
	out := newOutlet(o.through(given).with(edge{fansOut: true}), c)
	o.then(func(f *frame.Frame, m message) {
		for _, value := range convert(m.key, m.value) {
			out.push(f, m.withValue(value))
		}
	}, given)
	return out
}
