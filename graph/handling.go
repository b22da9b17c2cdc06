package graph

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Use adds middleware around all of the graph's handlers. The first is the outermost.
func (g *Graph[S]) Use(middleware ...context.Middleware) *Graph[S] {
	g.def.middleware = append(g.def.middleware, middleware...)
	return g
}

// handling is an input at work.
type handling[S, T any] struct {
	in         Input[S, T]
	values     codec.Codec[T]
	state      codec.Codec[S]
	middleware []context.Middleware
}

//lint:ignore U1000 it implements Edge, which the linter cannot see through the type parameters
func (in Input[S, T]) bind(state codec.Codec[S], middleware []context.Middleware) boundInput {
	if in.source == nil {
		return boundInput{}
	}
	h := &handling[S, T]{in, in.source.Codec(), state, middleware}
	bound := boundInput{
		settings: in.settings, source: in.source, handle: h.handle,
		hasHandler: in.handler != nil, hasOnNull: in.onNull != nil, hasDedupID: in.dedupID != nil,
	}
	if in.eventTime != nil {
		bound.timeOf = h.timeOf
	}
	if in.rekey != nil {
		bound.sendToLoop = h.sendToLoop
	}
	return bound
}

func decode[T any](values codec.Codec[T], r *record.Record) (message T, err error) {
	if r.Value == nil {
		return message, handlers.ErrNull
	}
	message, err = values.Decode(r.Value)
	return message, handlers.DecodingFailure(err)
}

func (h *handling[S, T]) handle(f *frame.Frame) (err error) {
	var message T
	if f.Record.Value == nil && h.in.onNull != nil {
		return handlers.Run(f, h.state, h.middleware, func(c *context.Context[S], _ T) error { return h.in.onNull(c) }, message)
	}
	handler := h.in.handler
	if h.in.apply == nil {
		var decoded bool
		if message, decoded = f.Message.(T); !decoded {
			message, err = decode(h.values, f.Record)
		}
	} else {
		call := f.Call
		if call == nil {
			call = new(h.in.settings.call(f.Input, f.Record))
		}
		message, _ = call.Message.(T)
		handler, err = func(c *context.Context[S], message T) error { return h.in.apply(c, message, call.Result) }, call.Err
	}
	if err != nil {
		return err
	}
	if h.in.dedupID != nil {
		if repeat, err := f.Repeats(h.in.source.Name(), h.in.dedupID(message), h.in.settings.dedupWindow); repeat || err != nil {
			return err
		}
	}
	return handlers.Run(f, h.state, h.middleware, handler, message)
}

// sendToLoop lets a null value keep its key, since there is nothing to make another from.
func (h *handling[S, T]) sendToLoop(f *frame.Frame) (err error) {
	if f.Record.Value == nil && h.in.onNull != nil {
		if f.Record.Key == nil {
			return h.handle(f) // it has no state in any partition
		}
		return f.Rekey(f.Record.Key)
	}
	message, decoded := f.Message.(T)
	if !decoded {
		if message, err = decode(h.values, f.Record); err != nil {
			return err
		}
	}
	key := h.in.rekey(f.Key, message)
	if f.Record.Key == nil && frame.StaysNull(h.in.rekey, message, key) {
		return h.handle(f) // it has no state in any partition
	}
	return f.Rekey([]byte(key))
}

func (h *handling[S, T]) timeOf(r *record.Record) topology.Timed {
	if r.Value == nil {
		return topology.Timed{}
	}
	message, err := decode(h.values, r)
	if err != nil {
		return topology.Timed{Err: err}
	}
	return handlers.Timed(message, h.in.eventTime(message))
}
