package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// A Handler is a stage that does what it likes with a full context. It keeps state of
// type S, takes events of type T and sends on some of type U. State, Output and OnMessage are required.
//
// send passes an event to the steps that follow, with the time of the message or timer.
type Handler[S, T, U any] struct {
	State  codec.Codec[S]
	Output codec.Codec[U]

	OnMessage func(ctx *goka.Context[S], event T, send func(key string, event U)) error
	OnTimer   func(ctx *goka.Context[S], timer goka.Timer, send func(key string, event U)) error

	// These are what the graph's methods of the same names declare.
	Keep   []goka.Collection
	Lookup []goka.TableTopic
}

// Process adds a [Handler]. It returns what that sends, and the topic of its state, for a view, goka.Local or goka.Visit.
func Process[S, T, U any](name string, s *Stream[T], h Handler[S, T, U]) (*Stream[U], goka.Table[S]) {
	s.node.needs(h.OnMessage)
	stage := newStage(s.node.app, name, h.State, "Process", describe(h.State))
	in := streamInbox(stage.stage, "in", s)
	out := newNode(stage.lineage(in.input), h.Output)
	sender := func(e goka.Event, at time.Time) func(string, U) {
		return func(key string, event U) { out.push(e, message[U]{key: key, at: at, value: event}) }
	}
	bind(stage, in, func(ctx *goka.Context[S], m message[T]) error { return h.OnMessage(ctx, m.value, sender(ctx, m.at)) })
	if h.OnTimer != nil {
		stage.graph.OnTimer(func(ctx *goka.Context[S], timer goka.Timer) error {
			at := timer.Due
			if !timer.EventTime && ctx.Watermark().After(at) { // event time has not waited for it
				at = ctx.Watermark()
			}
			return h.OnTimer(ctx, timer, sender(ctx, at))
		})
	}
	stage.graph.Keep(h.Keep...).Lookup(h.Lookup...)
	return &Stream[U]{out}, stage.table
}
