package frame

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/goka/goka/internal/record"
)

// A Handling is one call of a handler. Each message gets its own, so that a
// context which outlives its handler cannot touch a later message.
type Handling struct {
	Input     *InputPartition
	Record    *record.Record
	Key       string
	EventTime int64
	Descent   Descent

	// These may be used only while it is [Handling.Running].
	Frame        *Frame
	lazy         bool // parts of the value may not be decoded yet
	valueWasRead bool // so the one that is set is a change of it, and no replacement

	failed, succeeded bool // under middleware
	returned          atomic.Bool
}

// An Event is a public context of any state type.
type Event interface{ handling() *Handling }

// An EventPart makes the public type that embeds it an [Event].
type EventPart struct{ h Handling }

func (p *EventPart) handling() *Handling { return &p.h }

// HandlingOf returns the call that a context was made for.
func HandlingOf(e Event) *Handling { return e.handling() }

// End notes that the handler has returned.
func (h *Handling) End() { h.returned.Store(true) }

// Running reports whether the handler has yet to return. If not, it ends the task.
func (h *Handling) Running(method string) bool {
	if h.returned.Load() {
		h.Input.Abort(h.Record.Offset, fmt.Errorf("%s was called after the handler had returned", method))
		return false
	}
	return true
}

// Readable is Running for a method that reads the key's state.
func (h *Handling) Readable(method string) bool {
	if !h.Running(method) {
		return false
	}
	if h.Record.Key == nil && h.Frame.Targets.Table != "" {
		h.Check(method, ErrNullKey)
	}
	return true
}

// Check fails the message if a method has failed.
func (h *Handling) Check(method string, err error) {
	if err != nil {
		h.Frame.Fail(fmt.Errorf("%s: %w", method, err))
	}
}

// Use is [Handling.Use] for a context.
func Use(e Event, method string, use func(*Frame) error) { e.handling().Use(method, use) }

// Use acts for a handler that is still running. An error fails the message.
func (h *Handling) Use(method string, use func(*Frame) error) {
	if h.Running(method) {
		h.Check(method, use(h.Frame))
	}
}

// try implements [Try].
func (h *Handling) try(handler func() error, decodeAgain func()) error {
	if !h.Running("next") {
		return errors.New("next was called after the middleware had returned")
	}
	f := h.Frame
	if h.succeeded {
		f.Fail(miswired("a middleware called next again after the handler had succeeded"))
	} else if h.failed && f.Err == nil {
		decodeAgain() // the handler may have changed the value in place
	}
	if h.succeeded || h.failed && f.Err != nil {
		return f.Err
	}
	keyed, emits, jobs, late := f.Keyed, len(f.Emits), len(f.Jobs), f.Late
	savepoint := f.Collections.Savepoint()
	defer func() {
		if !h.succeeded {
			h.failed = true
			f.Collections.Rollback(savepoint)
			f.Keyed, f.Emits, f.Jobs, f.Late = keyed, f.Emits[:emits], f.Jobs[:jobs], late
		}
	}()
	err := handler()
	h.succeeded = err == nil
	return err
}
