package graph

import (
	"slices"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wiring"
)

func withoutRepeats(window time.Duration, handle func(*frame.Frame) error) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		if repeat, err := f.RepeatsID(window); repeat || err != nil {
			return err
		}
		return handle(f)
	}
}

// handling is an input at work.
type handling[S, T any] struct {
	Input[S, T]
	values codec.Codec[T]
	runner runner[S]
}

func (h *handling[S, T]) decode(r *record.Record) (message T, err error) {
	if r.Value == nil {
		return message, wiring.ErrNull
	}
	message, err = h.values.Decode(r.Value)
	return message, wiring.DecodingFailure(err)
}

func (h *handling[S, T]) makeCall(source *frame.InputPartition, r *record.Record) frame.Call {
	message, err := h.decode(r)
	call := frame.Call{Message: message, Err: err}
	if err == nil {
		call.Result, call.Err = h.call(source.CallContext(r), string(r.Key), message)
	}
	return call
}

func (h *handling[S, T]) handle(f *frame.Frame) (err error) {
	if f.Record.Value == nil && h.onNull != nil {
		return h.runner.runWithout(f, h.onNull)
	}
	var message T
	handler := h.handler
	if h.call == nil {
		var decoded bool
		if message, decoded = f.Message.(T); !decoded {
			message, err = h.decode(f.Record)
		}
	} else {
		call := f.Call
		if call == nil {
			call = new(h.makeCall(f.Input, f.Record))
		}
		message, _ = call.Message.(T)
		handler, err = func(c *context.Context[S], message T) error { return h.apply(c, message, call.Result) }, call.Err
	}
	if err != nil {
		return err
	}
	if h.dedupID != nil {
		if repeat, err := f.Repeats(h.source.Name(), h.dedupID(message), h.dedupWindow); repeat || err != nil {
			return err
		}
	}
	return wiring.Run(f, h.runner.state, h.runner.middleware, handler, message)
}

// sendToLoop lets a null value keep its key, since there is nothing to make another from.
func (h *handling[S, T]) sendToLoop(f *frame.Frame) (err error) {
	if f.Record.Value == nil && h.onNull != nil {
		if f.Record.Key == nil {
			return h.handle(f) // it has no state in any partition
		}
		return f.Rekey(f.Record.Key)
	}
	message, decoded := f.Message.(T)
	if !decoded {
		if message, err = h.decode(f.Record); err != nil {
			return err
		}
	}
	key := h.rekey(f.Key, message)
	if f.Record.Key == nil && frame.StaysNull(h.rekey, message, key) {
		return h.handle(f) // it has no state in any partition
	}
	return f.Rekey([]byte(key))
}

// Use adds middleware around all of the graph's handlers. The first is the outermost.
func (g *Graph[S]) Use(middleware ...context.Middleware) *Graph[S] {
	g.middleware = append(g.middleware, middleware...)
	return g
}

// A runner gives handlers their state and their middleware.
type runner[S any] struct {
	state      codec.Codec[S]
	middleware []context.Middleware
}

func (g *Graph[S]) runner() runner[S] { return runner[S]{g.state, slices.Clone(g.middleware)} }

// runWithout runs a handler that takes no message.
func (r runner[S]) runWithout(f *frame.Frame, handler func(*context.Context[S]) error) error {
	return wiring.Run(f, r.state, r.middleware, func(c *context.Context[S], _ None) error { return handler(c) }, None{})
}
