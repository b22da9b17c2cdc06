package flow

import (
	"reflect"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A step does something with a message, and leaves any failure in the frame.
type step func(*frame.Frame, message)

// An outlet is a place in the pipeline that steps can follow. Streams and tables both are one.
type outlet struct {
	provenance
	format *format
	steps  []step

	isSource bool // no step lies between the records and it
}

// A provenance says where an outlet's messages come from.
type provenance struct {
	app    *App
	origin string // the source's topic, or the stage's name
	edges  []edge // from the inputs whose handlers run the outlet's steps

	// lateBy is how far earlier stages may have held a message back behind the watermark. Later windows wait that much longer.
	lateBy time.Duration

	// hasUndatedDeletions says that its rows have their time from [RowTime], while its deletions have that of their records.
	hasUndatedDeletions bool

	branch branch
}

func newOutlet(from provenance, c *format) *outlet {
	from.app.require(c.codec != nil, "a step after %s has no codec", from.origin)
	return &outlet{provenance: from, format: c}
}

// then adds a step. It is also given the user's functions that the step calls.
func (o *outlet) then(next step, functions ...any) {
	o.needs(functions...)
	o.app.require(o.app.compiled == nil, "a step was added after %s when the app was in use already", o.origin)
	if o.app.compiled == nil {
		o.steps = append(o.steps, next)
	}
}

func (p provenance) needs(functions ...any) {
	for _, f := range functions {
		p.app.require(!reflect.ValueOf(f).IsNil(), "a step after %s was given nil for a %T", p.origin, f)
	}
}

func (o *outlet) push(f *frame.Frame, m message) {
	for _, next := range o.steps {
		next(f, m)
	}
}

// pushFrom is push for a handler that has a context.
func (o *outlet) pushFrom(e goka.Event, m message) {
	frame.Use(e, "Emit", func(f *frame.Frame) error {
		o.push(f, m)
		return nil
	})
}

func (o *outlet) writeTo(to goka.Topic, c *format) {
	topic := topology.TopicOf(to)
	for _, e := range o.edges {
		e.sender.addOutput(topic)
	}
	o.thenWrite(func(f *frame.Frame, m message) { m.write(f, &topic, c) })
}

// thenWrite adds a step that writes out of the app. The commits tell an aligned reader how long to wait for its messages.
func (o *outlet) thenWrite(write step) {
	for _, e := range o.edges {
		e.sender.stage.outputsLateBy = max(e.sender.stage.outputsLateBy, o.lateBy)
	}
	o.show()
	o.then(write)
}

func (o *outlet) unchain() *outlet {
	out := newOutlet(o.with(edge{broken: true}), o.format)
	o.then(out.push)
	return out
}

// mapValues passes a deletion on as it is. Here and in all operators, given is the user's function, which the other wraps.
func (o *outlet) mapValues(given any, convert func(key string, value any) any, c *format) *outlet {
	out := newOutlet(o.through(given), c)
	o.then(func(f *frame.Frame, m message) {
		if !m.deleted {
			m = m.withValue(convert(m.key, m.value))
		}
		out.push(f, m)
	}, given)
	return out
}

// erase wraps a function of a key and a value.
func erase[T, R any](f func(string, T) R) func(string, any) R {
	return func(key string, value any) R { return f(key, as[T](value)) }
}
