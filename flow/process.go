package flow

import (
	"math"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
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
	s.outlet.needs(h.OnMessage)
	in, out := process(name, s.outlet, formatOf(h.State), formatOf(h.Output), h.Keep, h.Lookup)
	in.stage.showsIDs = true
	sender := func(e goka.Event, at time.Time) func(string, U) {
		return func(key string, event U) { out.pushFrom(e, message{key: key, at: at}.withValue(event)) }
	}
	bindContext(in, h.State, func(ctx *goka.Context[S], m message) error {
		return h.OnMessage(ctx, as[T](m.value), sender(ctx, m.at))
	})
	if h.OnTimer != nil {
		in.stage.datesAhead = math.MaxInt64 // the handler may set a timer for any time
		bindTimers(in.stage, h.State, func(ctx *goka.Context[S], timer goka.Timer) error {
			return h.OnTimer(ctx, timer, sender(ctx, firingTime(ctx, timer)))
		})
	}
	return &Stream[U]{out}, goka.NewTable(in.stage.table(), h.State)
}

func process(name string, events *outlet, state, output *format, keep []goka.Collection, lookups []goka.TableTopic) (inlet, *outlet) {
	s := newStage(events.app, name, "Process", state.description)
	s.needsCodec(state)
	s.lookups, s.gathers = slices.Clone(lookups), len(keep) > 0
	for _, c := range keep {
		s.collections = append(s.collections, c)
	}
	in := s.takeStream("in", events)
	return in, newOutlet(s.provenance(in).with(edge{key: topology.UnknownKey, fansOut: true}), output)
}

func firingTime(e goka.Event, timer goka.Timer) time.Time {
	if !timer.EventTime && e.Watermark().After(timer.Due) { // event time has not waited for it
		return e.Watermark()
	}
	return timer.Due
}

// bindContext gives an inlet a handler that needs a context with the key's state.
func bindContext[S any](in inlet, state codec.Codec[S], handler func(*goka.Context[S], message) error) {
	in.handle = func(f *frame.Frame, middleware []goka.Middleware, m message) error {
		return handlers.Run(f, state, middleware, handler, m)
	}
}

func bindTimers[S any](s *stage, state codec.Codec[S], handler func(*goka.Context[S], goka.Timer) error) {
	s.gathers = true
	s.onTimer = func(f *frame.Frame, middleware []goka.Middleware) error {
		return handlers.Run(f, state, middleware, handler, *handlers.Firing(f))
	}
}
