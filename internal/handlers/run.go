// Package handlers has what packages graph and flow share in building a topology: how a handler is
// run under middleware and an error policy, and which declarations are refused.
package handlers

import (
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Run gives a handler a context with the key's state, and calls it under middleware.
func Run[S, T any](f *frame.Frame, state codec.Codec[S], middleware []context.Middleware, handler func(*context.Context[S], T) error, message T) error {
	c := new(context.Context[S])
	h, ok := frame.Begin(c, f, state)
	if !ok {
		return nil // the failure is in the frame
	}
	defer h.End()
	if len(middleware) == 0 {
		return handler(c, message)
	}
	captured := message // which may go to the heap, and must not take message along
	return through(middleware, c, func() error {
		return frame.Try(c, func() error { return handler(c, captured) })
	})
}

// RunOnFrame is [Run] for a handler that works on the frame itself, and leaves any failure there. Only the middleware gets a context.
func RunOnFrame(f *frame.Frame, middleware []context.Middleware, handler func()) error {
	return Run(f, unreadState{}, middleware, func(_ *context.Context[struct{}], handler func()) error {
		handler()
		return nil
	}, handler)
}

// unreadState is for a context that only middleware sees, which cannot reach the state.
type unreadState struct{}

func (unreadState) Encode(struct{}) ([]byte, error) { return nil, errors.ErrUnsupported }
func (unreadState) Decode([]byte) (struct{}, error) { return struct{}{}, nil }

func through(middleware []context.Middleware, e context.Event, handler func() error) error {
	if len(middleware) == 0 {
		return handler()
	}
	return middleware[0](e, func() error { return through(middleware[1:], e, handler) })
}

// ErrUndecodable is the public error of that name.
var ErrUndecodable = errors.New("cannot decode the value")

// ErrNull is the failure of a null value in an input that takes none.
var ErrNull = fmt.Errorf("%w: it is null, and the input has no OnNull handler", ErrUndecodable)

// DecodingFailure returns the failure of a message for which its codec has returned err, which may be nil.
func DecodingFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, codec.ErrUnavailable):
		return fmt.Errorf("decode the value: %w", err)
	default:
		return fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
}

// Timed gives a decoded message the event time that it holds.
func Timed(message any, at time.Time) topology.Timed {
	const year10000 = 253_402_300_800
	if seconds := at.Unix(); seconds < 0 || seconds >= year10000 || at.UnixMilli() == 0 {
		return topology.Timed{Err: fmt.Errorf("the event time %s must be after the Unix epoch, which stands for no time, and before the year 10000", at)}
	}
	return topology.Timed{Message: message, At: at.UnixMilli()}
}

// Firing returns the timer that is being handled, or nil for a message.
func Firing(f *frame.Frame) *context.Timer {
	t := f.Firing
	if t == nil {
		return nil
	}
	return &context.Timer{Name: t.Name, Due: record.Time(t.Due), EventTime: t.Clock == record.EventClock}
}
