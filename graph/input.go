package graph

import (
	"errors"
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
)

// A Start is an end of a topic.
type Start int

// The places where reading can start.
const (
	Earliest = Start(plan.Earliest) // the oldest record that the broker still has
	Latest   = Start(plan.Latest)   // the next record to be written
)

// An Input binds a topic of T to a handler in a graph whose state is S. Its
// methods return a changed copy.
type Input[S, T any] struct {
	source  Source[T]
	handler func(*context.Context[S], T) error
	onNull  func(*context.Context[S]) error
	start   Start
}

// An Edge is an [Input] of any message type.
type Edge[S any] interface {
	compile(state codec.Codec[S]) (plan.Input, error)
}

// On binds a stream or table to a handler.
func On[S, T any](source Source[T], handler func(*context.Context[S], T) error) Input[S, T] {
	return Input[S, T]{source: source, handler: handler, start: Earliest}
}

// OnNull sets the handler for records with a null value, such as a table's
// deletions. Without one, a null value stops the processor.
func (in Input[S, T]) OnNull(handler func(*context.Context[S]) error) Input[S, T] {
	in.onNull = handler
	return in
}

// StartAt says where a group starts that has never read this input. The
// default is [Earliest].
func (in Input[S, T]) StartAt(start Start) Input[S, T] {
	in.start = start
	return in
}

var errNullValue = errors.New("the value is null, and the input has no OnNull handler")

func (in Input[S, T]) compile(state codec.Codec[S]) (plan.Input, error) {
	if in.source == nil {
		return plan.Input{}, errors.New("an input has no topic")
	}
	declared := in.source.declaration()
	switch {
	case declared.Err != nil:
		return plan.Input{}, declared.Err
	case in.handler == nil:
		return plan.Input{}, fmt.Errorf("input %s has no handler", declared.Name)
	case in.start != Earliest && in.start != Latest:
		return plan.Input{}, fmt.Errorf("input %s must start at Earliest or Latest", declared.Name)
	}
	values := in.source.typed().codec
	onNull := func(c *context.Context[S], _ None) error { return in.onNull(c) }
	handle := func(f *frame.Frame) error {
		switch {
		case f.Record.Value != nil:
			message, err := values.Decode(f.Record.Value)
			if err != nil {
				return fmt.Errorf("decode the value: %w", err)
			}
			return context.Call(f, state, in.handler, message)
		case in.onNull != nil:
			return context.Call(f, state, onNull, None{})
		default:
			return errNullValue
		}
	}
	return plan.Input{Topic: declared, Start: plan.Start(in.start), Handle: handle}, nil
}
