package frame

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/record"
)

// A Handling is one call of a handler. Each message gets its own, so that a
// context which outlives its handler cannot touch a later message.
type Handling[S any] struct {
	Input     *InputPartition
	Record    *record.Record
	Key       string
	EventTime int64

	// These may be used only while it is [Handling.Running].
	Frame *Frame
	Codec codec.Codec[S]
	Value S
	lazy  bool // parts of Value may not be decoded yet

	ValueWasRead bool // so the one that is set is a change of it, and no replacement

	failed, succeeded bool // under middleware
	returned          atomic.Bool
}

// Running reports whether the handler has yet to return. If not, it ends the task.
func (h *Handling[S]) Running(method string) bool {
	if h.returned.Load() {
		h.Input.Abort(h.Record.Offset, fmt.Errorf("%s was called after the handler had returned", method))
		return false
	}
	return true
}

// Readable is Running for a method that reads the key's state.
func (h *Handling[S]) Readable(method string) bool {
	if !h.Running(method) {
		return false
	}
	if h.Record.Key == nil && h.Frame.Targets.Table != "" {
		h.Check(method, ErrNullKey)
	}
	return true
}

// Check fails the message if a method has failed.
func (h *Handling[S]) Check(method string, err error) {
	if err != nil {
		h.Frame.Fail(fmt.Errorf("%s: %w", method, err))
	}
}

// An Event is a public context of any state type. It hides a Handling.
type Event interface{ hidden.Pointer }

// anyHandling is a Handling of any state type.
type anyHandling interface {
	Use(method string, use func(*Frame) error)
	try(handler func() error) error
}

// Use is [Handling.Use] for a context of any state type.
func Use(e Event, method string, use func(*Frame) error) {
	hidden.Addr[anyHandling](e).Use(method, use)
}

// Use acts for a handler that is still running. An error fails the message.
func (h *Handling[S]) Use(method string, use func(*Frame) error) {
	if h.Running(method) {
		h.Check(method, use(h.Frame))
	}
}

// Try calls a handler under middleware. If it fails or panics, its effects are taken
// back at once. So middleware cannot release them by hiding the failure, and may try again.
func Try(e Event, handler func() error) error { return hidden.Addr[anyHandling](e).try(handler) }

func (h *Handling[S]) try(handler func() error) error {
	if !h.Running("next") {
		return errors.New("next was called after the middleware had returned")
	}
	f := h.Frame
	if h.succeeded {
		f.Fail(miswired("a middleware called next again after the handler had succeeded"))
	} else if h.failed && f.Err == nil {
		h.decodeState() // the handler may have changed the value in place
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

// A contextOf is a pointer to the public context, which this package cannot name.
type contextOf[S, C any] interface {
	*C
	hidden.Holder[Handling[S]]
	hidden.Pointer
}

var errDecodingState = &Fatal{Err: errors.New("the state could not be decoded")}

// Handle decodes the key's state and runs a handler. A failure may be left in
// the frame instead of being returned.
func Handle[S, T, C any, P contextOf[S, C]](f *Frame, state codec.Codec[S], handler func(P, T) error, message T) error {
	c := P(new(C))
	h := hidden.Addr[*Handling[S]](c)
	h.Input, h.Record, h.Key, h.EventTime, h.Frame, h.Codec = f.Input, f.Record, f.Key, f.EventTime, f, state
	defer h.returned.Store(true)
	if !h.decodeState() {
		return nil
	}
	return handler(c, message)
}

// decodeState leaves a failure in the frame.
func (h *Handling[S]) decodeState() (ok bool) {
	f := h.Frame
	if f.State == nil {
		var zero S
		h.Value = zero
		return true
	}
	f.Err = errDecodingState // stands if the codec panics
	var err error
	if lazy, is := h.Codec.(LazyCodec[S]); is {
		h.Value, err = lazy.DecodeLazily(f.State, f)
		h.lazy = true
	} else {
		h.Value, err = h.Codec.Decode(f.State)
	}
	f.Err = f.undecodable(err)
	return err == nil
}

// DecodeFully comes before the application sees the value, which it may keep.
func (h *Handling[S]) DecodeFully() {
	if h.lazy && h.Frame.State != nil {
		h.Value, _ = DecodeState(h.Frame, h.Codec, h.Frame.State) // a failure is in the frame
	}
	h.lazy = false
}

// A LazyCodec can leave parts of a value for [DecodeState], until one of the library's handlers needs them.
type LazyCodec[S any] interface {
	DecodeLazily(data []byte, f *Frame) (S, error)
}

// DecodeState decodes a part of the key's state. A failure or panic fails the message, whatever its handler does.
func DecodeState[S any](f *Frame, c codec.Codec[S], data []byte) (S, error) {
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

// Visitor is Handle for a function that takes no message.
func Visitor[S, C any, P contextOf[S, C]](state codec.Codec[S], visit func(P) error) func(*Frame) error {
	return func(f *Frame) error {
		return Handle(f, state, func(c P, _ struct{}) error { return visit(c) }, struct{}{})
	}
}

// A Job is work that a handler has deferred. It can end before the handler
// does, and nobody hears of it if the handler fails.
type Job struct {
	mu      sync.Mutex
	ended   bool
	err     error
	watcher func(error)
}

// End reports the job's result. Only the first call counts.
func (j *Job) End(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return
	}
	j.ended, j.err = true, err
	if j.watcher != nil {
		j.watcher(err)
	}
}

// Watch has the job's result passed to watcher, at once if it has ended.
func (j *Job) Watch(watcher func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watcher = watcher
	if j.ended {
		watcher(j.err)
	}
}
