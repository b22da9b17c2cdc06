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

// A node is a place in the pipeline that steps can follow. Streams and tables both are one.
type node struct {
	lineage
	format *format
	steps  []step
}

// A lineage says where a node's messages come from.
type lineage struct {
	app    *App
	origin string // the source's topic, or the stage's name
	edges  []edge // from the inputs whose handlers run the node's steps

	// lateBy is how far earlier stages may have held a message back behind the watermark. Later windows wait that much longer.
	lateBy time.Duration

	branch branch
}

func newNode(from lineage, c *format) *node {
	from.app.require(c.codec != nil, "a step after %s has no codec", from.origin)
	return &node{lineage: from, format: c}
}

// then adds a step. It is also given the user's functions that the step calls.
func (n *node) then(next step, functions ...any) {
	n.needs(functions...)
	n.app.require(n.app.compiled == nil, "a step was added after %s when the app was in use already", n.origin)
	if n.app.compiled == nil {
		n.steps = append(n.steps, next)
	}
}

func (l lineage) needs(functions ...any) {
	for _, f := range functions {
		l.app.require(!reflect.ValueOf(f).IsNil(), "a step after %s was given nil for a %T", l.origin, f)
	}
}

func (n *node) push(f *frame.Frame, m message) {
	for _, next := range n.steps {
		next(f, m)
	}
}

// pushFrom is push for a handler that has a context.
func (n *node) pushFrom(e goka.Event, m message) {
	frame.Use(e, "Emit", func(f *frame.Frame) error {
		n.push(f, m)
		return nil
	})
}

// writeTo always encodes the value, so what leaves the app has only the fields that its type declares.
func (n *node) writeTo(to goka.Topic, c *format) {
	topic := topology.TopicOf(to)
	for _, e := range n.edges {
		e.sender.addOutput(topic)
	}
	n.then(func(f *frame.Frame, m message) {
		reencoded := len(f.Record.Headers) > 0 && m.asRead && c.is(m.format)
		m.format = nil
		if data, ok := m.bytesIn(f, c, topic.Name); ok {
			m.emit(f, &topic, data, reencoded)
		}
	})
}

func (n *node) unchain() *node {
	out := newNode(n.with(edge{broken: true}), n.format)
	n.then(out.push)
	return out
}

// mapValues passes a deletion on as it is. Here and in all operators, given is the user's function, which the other wraps.
func (n *node) mapValues(given any, convert func(key string, value any) any, c *format) *node {
	out := newNode(n.through(given), c)
	n.then(func(f *frame.Frame, m message) {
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
