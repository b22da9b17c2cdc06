// Package context holds what a handler works with: the per-message [Context]
// and the [Message] that it emits. Applications use the aliases in package
// goka, and so never import two packages called context.
package context

import (
	stdcontext "context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A Context is a handler's view of one message and of its key's state, which
// has type S.
//
// A handler is all or nothing. Its effects are buffered, and dropped if it
// returns an error or panics. A method that fails, because a value cannot be
// encoded or is too large, fails the message once the handler returns.
//
// The methods that describe the message are safe on any goroutine at any time.
// The others belong to the handler, and stop the processor if they are called
// after it has returned.
type Context[S any] struct {
	source    *frame.Source
	record    *record.Record
	key       string
	eventTime int64

	frame *frame.Frame
	codec codec.Codec[S]
	value S

	// Each message gets a Context of its own, so that one which outlives its
	// handler cannot touch a later message.
	returned atomic.Bool
}

// Call decodes the key's state and runs a handler. A failure may be left in the
// frame instead of being returned. It is the library's own
// plumbing: applications have no frame to give it.
func Call[S, T any](f *frame.Frame, state codec.Codec[S], handler func(*Context[S], T) error, message T) error {
	c := &Context[S]{source: f.Source, record: f.Record, key: f.Key, eventTime: f.EventTime, frame: f, codec: state}
	defer c.returned.Store(true)
	if f.State != nil {
		f.Err = errDecodingState // stands if the codec panics
		var err error
		if c.value, err = state.Decode(f.State); err != nil {
			f.Err = &frame.Fatal{Err: fmt.Errorf("decode the state of key %.100q: %w", f.Key, err)}
			return nil
		}
		f.Err = nil
	}
	return handler(c, message)
}

var errDecodingState = &frame.Fatal{Err: errors.New("the state could not be decoded")}

// Key returns the message's key, which may hold any bytes. A null key reads
// as the empty string; [Context.HasKey] tells them apart.
func (c *Context[S]) Key() string { return c.key }

// HasKey reports whether the key is not null. A message with a null key has no
// state, and fails if its handler reads or writes any.
func (c *Context[S]) HasKey() bool { return c.record.Key != nil }

// Topic returns the topic that the message came from. In a visit or a firing that is the table.
func (c *Context[S]) Topic() string { return c.source.Topic }

// Partition returns the partition that the message came from.
func (c *Context[S]) Partition() int32 { return c.source.Partition }

// Offset returns the message's offset, or -1 in a visit or a firing.
func (c *Context[S]) Offset() int64 { return c.record.Offset }

// Timestamp returns the record's timestamp, or the zero time if it has none.
func (c *Context[S]) Timestamp() time.Time { return c.record.Timestamp }

// Headers returns a copy of the message's headers, in order.
func (c *Context[S]) Headers() []Header {
	headers := make([]Header, len(c.record.Headers))
	for i, h := range c.record.Headers {
		headers[i] = Header{Key: h.Key, Value: slices.Clone(h.Value)}
	}
	return headers
}

// Context returns a context for calls that the handler or its deferred jobs
// make. It has the values of the one given to Run, but a shutdown lets work
// finish: it ends when the partition is lost, starts again after a failure, or
// has drained or run out of time to drain.
func (c *Context[S]) Context() stdcontext.Context { return c.source.Context }

// Value returns the key's state, or the zero value if it has none. Changing
// the result stores nothing: call [Context.SetValue].
func (c *Context[S]) Value() S {
	if !c.readable("Value") {
		var zero S
		return zero
	}
	return c.value
}

// Exists reports whether the key has a value, which may be an empty one.
func (c *Context[S]) Exists() bool { return c.readable("Exists") && c.frame.State != nil }

// SetValue encodes v as the key's new state.
func (c *Context[S]) SetValue(v S) {
	if !c.running("SetValue") {
		return
	}
	encoded, err := c.codec.Encode(v)
	if encoded == nil {
		encoded = []byte{}
	}
	if err == nil {
		c.value, err = v, c.frame.Put(encoded)
	}
	c.check("SetValue", err)
}

// Delete removes the key's value. Its timers stay.
func (c *Context[S]) Delete() {
	if c.running("Delete") {
		var zero S
		c.value = zero
		c.check("Delete", c.frame.Put(nil))
	}
}

// Emit sends m to one of the graph's outputs. The input's offset is not marked
// until the broker has acknowledged m.
func (c *Context[S]) Emit(m Message) {
	if c.running("Emit") {
		c.check("Emit", c.frame.Emit(record.Message(m).Draft()))
	}
}

// Forward emits the record as it came, with its key, value, headers and
// timestamp, to one of the graph's outputs. No codec is involved.
func (c *Context[S]) Forward(output Topic) {
	if c.running("Forward") {
		c.check("Forward", c.frame.Forward(record.Message(output.Tombstone("")).Draft()))
	}
}

// Defer holds back the message's offset until done is called, by any
// goroutine. Calling done with an error stops the processor, whatever the error
// policy. Only the first call counts.
//
// Later messages are handled meanwhile, but the partition logs and commits
// none of them, and waits when its buffers are full. So the job must not wait
// for a later message. If it passes its deadline (see goka.WithDeferTimeout),
// the partition starts again from its last commit.
func (c *Context[S]) Defer() (done func(error)) {
	job := new(frame.Job)
	if c.running("Defer") {
		c.frame.Jobs = append(c.frame.Jobs, job)
	}
	return job.End
}

func (c *Context[S]) running(method string) bool {
	if c.returned.Load() {
		c.source.Abort(c.record.Offset, fmt.Errorf("%s was called after the handler had returned", method))
		return false
	}
	return true
}

func (c *Context[S]) readable(method string) bool {
	if !c.running(method) {
		return false
	}
	if c.record.Key == nil && c.frame.Targets.Table != "" {
		c.check(method, frame.ErrNullKey)
	}
	return true
}

func (c *Context[S]) check(method string, err error) {
	if err != nil {
		c.frame.Fail(fmt.Errorf("%s: %w", method, err))
	}
}
