package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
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
		return message, fmt.Errorf("%w: it is null, and the input has no OnNull handler", ErrUndecodable)
	}
	if message, err = h.values.Decode(r.Value); errors.Is(err, codec.ErrUnavailable) {
		err = fmt.Errorf("decode the value: %w", err)
	} else if err != nil {
		err = fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	return message, err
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
	return run(h.runner, f, handler, message)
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

func run[S, T any](r runner[S], f *frame.Frame, handler func(*context.Context[S], T) error, message T) error {
	if len(r.middleware) == 0 {
		return frame.Handle(f, r.state, handler, message)
	}
	return frame.Handle(f, r.state, func(c *context.Context[S], message T) error {
		return through(r.middleware, c, func() error {
			return frame.Try(c, func() error { return handler(c, message) })
		})
	}, message)
}

// runWithout runs a handler that takes no message.
func (r runner[S]) runWithout(f *frame.Frame, handler func(*context.Context[S]) error) error {
	return run(r, f, func(c *context.Context[S], _ None) error { return handler(c) }, None{})
}

func through(middleware []context.Middleware, e context.Event, last func() error) error {
	if len(middleware) == 0 {
		return last()
	}
	return middleware[0](e, func() error { return through(middleware[1:], e, last) })
}
