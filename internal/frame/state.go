package frame

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/goka/goka/codec"
)

// A Context is a public context whose state has type S.
type Context[S any] interface {
	Event
	state() *StatePart[S]
}

// A StatePart is the key's decoded state. With an [EventPart], it makes the public type that embeds it a [Context].
type StatePart[S any] struct {
	value S
	codec codec.Codec[S]
}

func (s *StatePart[S]) state() *StatePart[S] { return s } //nolint:unused // the linter misses calls through a generic interface

// Begin prepares a new context for the frame's message, and decodes the key's state. If that
// fails, the failure is in the frame. Otherwise the caller runs the handler, and then calls [Handling.End].
func Begin[S any](c Context[S], f *Frame, state codec.Codec[S]) (h *Handling, ok bool) {
	h, s := c.handling(), c.state()
	h.Input, h.Record, h.Key, h.EventTime, h.Frame, s.codec = f.Input, f.Record, f.Key, f.EventTime, f, state
	h.Descent = f.Descent
	return h, decode(h, s)
}

// Visitor returns the handling of a function that takes no message, and has no middleware.
func Visitor[S, C any, P interface {
	*C
	Context[S]
}](state codec.Codec[S], visit func(P) error) func(*Frame) error {
	return func(f *Frame) error {
		c := P(new(C))
		h, ok := Begin(c, f, state)
		if !ok {
			return nil
		}
		defer h.End()
		return visit(c)
	}
}

// Try calls a handler under middleware. If it fails or panics, its effects are taken
// back at once. So middleware cannot release them by hiding the failure, and may try again.
func Try[S any](c Context[S], handler func() error) error {
	h := c.handling()
	return h.try(handler, func() { decode(h, c.state()) })
}

// Value returns the key's state, wholly decoded, since the application may keep it.
func Value[S any](h *Handling, s *StatePart[S]) (value S) {
	if !h.Readable("Value") {
		return value
	}
	if h.lazy && h.Frame.State != nil {
		s.value, _ = DecodeState(h.Frame, s.codec, h.Frame.State) // a failure is in the frame
	}
	h.lazy, h.valueWasRead = false, true
	return s.value
}

// SetValue encodes the key's new state.
func SetValue[S any](h *Handling, s *StatePart[S], value S) {
	if !h.Running("SetValue") {
		return
	}
	encoded, err := s.codec.Encode(value)
	if err == nil && h.valueWasRead {
		encoded, err = KeepUnknownFields(s.codec, h.Frame.State, encoded)
	}
	if encoded == nil {
		encoded = []byte{}
	}
	if err == nil {
		s.value, err = value, h.Frame.Put(encoded)
	}
	h.Check("SetValue", err)
}

// Delete removes the key's state.
func Delete[S any](h *Handling, s *StatePart[S]) {
	if h.Running("Delete") {
		var zero S
		s.value = zero
		h.Check("Delete", h.Frame.Put(nil))
	}
}

var errDecodingState = &Fatal{Err: errors.New("the state could not be decoded")}

// decode leaves a failure in the frame.
func decode[S any](h *Handling, s *StatePart[S]) (ok bool) {
	f := h.Frame
	if f.State == nil {
		var zero S
		s.value = zero
		return true
	}
	f.Err = errDecodingState // stands if the codec panics
	var err error
	if _, lazy := s.codec.(Lazy); lazy {
		s.value, err = s.codec.(LazyCodec[S]).DecodeLazily(f.State, WindowHost{h})
		h.lazy = true
	} else {
		s.value, err = s.codec.Decode(f.State)
	}
	f.Err = f.undecodable(err)
	return err == nil
}

// DecodeState decodes a part of the key's state. A failure or panic fails the message, whatever the handler does.
func DecodeState[T any](f *Frame, c codec.Codec[T], data []byte) (T, error) {
	earlier := f.Err
	f.Fail(errDecodingState)
	value, err := c.Decode(data)
	err = f.undecodable(err)
	f.Err = cmp.Or(earlier, err)
	return value, err
}

func (f *Frame) undecodable(err error) error {
	if err == nil {
		return nil
	}
	return &Fatal{Err: fmt.Errorf("decode the state of key %.100q: %w", f.Key, err)}
}
