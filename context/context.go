// Package context holds what a handler works with: the per-message [Context]
// and the [Message] that it emits. Applications use the aliases in package
// goka, and so never import two packages called context.
package context

import (
	stdcontext "context"
	"slices"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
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
	untyped
	statePart[S]
}

// untyped has the methods that need no S, so that they are compiled once.
type untyped struct{ eventPart }

type (
	eventPart        = frame.EventPart
	statePart[S any] = frame.StatePart[S]
)

func (c *untyped) handling() *frame.Handling { return frame.HandlingOf(&c.eventPart) }

// Key returns the message's key, which may hold any bytes. A null key reads
// as the empty string; [Context.HasKey] tells them apart.
func (c *untyped) Key() string { return c.handling().Key }

// HasKey reports whether the key is not null. A message with a null key has no
// state, and fails if its handler reads or writes any.
func (c *untyped) HasKey() bool { return c.handling().Record.Key != nil }

// Topic returns the topic that the message came from. In a visit or a firing that is the table.
func (c *untyped) Topic() string { return c.handling().Input.Topic }

// Partition returns the partition that the message came from.
func (c *untyped) Partition() int32 { return c.handling().Input.Partition }

// Offset returns the message's offset, or -1 in a visit or a firing.
func (c *untyped) Offset() int64 { return c.handling().Record.Offset }

// Timestamp returns the record's timestamp, or the zero time if it has none.
func (c *untyped) Timestamp() time.Time { return c.handling().Record.Timestamp }

// Headers returns a copy of the message's headers, in order.
func (c *untyped) Headers() []Header {
	own := c.handling().Record.Headers
	headers := make([]Header, len(own))
	for i, h := range own {
		headers[i] = Header{Key: h.Key, Value: slices.Clone(h.Value)}
	}
	return headers
}

// Context returns a context for calls that the handler or its deferred jobs
// make. It has the values of the one given to Run, but a shutdown lets work
// finish: it ends when the partition is lost, starts again after a failure, or
// has drained or run out of time to drain.
func (c *untyped) Context() stdcontext.Context { return c.handling().Input.Context }

// Value returns the key's state, or the zero value if it has none. Changing
// the result stores nothing: call [Context.SetValue].
func (c *Context[S]) Value() S { return frame.Value(c.handling(), &c.statePart) }

// Exists reports whether the key has a value, which may be an empty one.
func (c *untyped) Exists() bool {
	h := c.handling()
	return h.Readable("Exists") && h.Frame.State != nil
}

// SetValue encodes v as the key's new state. If the handler has read the state, and has not
// deleted it, then stored JSON fields that S lacks are kept: a newer version may have added them.
func (c *Context[S]) SetValue(v S) { frame.SetValue(c.handling(), &c.statePart, v) }

// Delete removes the key's value. Its timers stay.
func (c *Context[S]) Delete() { frame.Delete(c.handling(), &c.statePart) }

// Emit sends m to one of the graph's outputs. The input's offset is not marked
// until the broker has acknowledged m.
func (c *untyped) Emit(m Message) {
	c.handling().Use("Emit", func(f *frame.Frame) error { return f.Emit(m.draft()) })
}

// Forward emits the record as it came, with its key, value, headers and
// timestamp, to one of the graph's outputs. No codec is involved.
func (c *untyped) Forward(output Topic) {
	c.handling().Use("Forward", func(f *frame.Frame) error { return f.Forward(topology.TopicOf(output).Draft(nil)) })
}

// Defer holds back the message's offset until done is called, by any
// goroutine. Calling done with an error stops the processor, whatever the error
// policy. Only the first call counts.
//
// Later messages are handled meanwhile, but the partition logs and commits
// none of them, and waits when its buffers are full. So the job must not wait
// for a later message. If it passes its deadline (see goka.WithDeferTimeout),
// the partition starts again from its last commit.
func (c *untyped) Defer() (done func(error)) {
	h := c.handling()
	job := new(frame.Job)
	if h.Running("Defer") {
		h.Frame.Jobs = append(h.Frame.Jobs, job)
	}
	return job.End
}

// A Timer is one of a key's timers. Times are kept in milliseconds.
type Timer struct {
	Name string
	Due  time.Time
	// EventTime says that it waits for the watermark, and not for the wall clock.
	EventTime bool
}

// Now returns the wall-clock time. In gokatest that is the test's clock.
func (c *untyped) Now() time.Time { return c.handling().Input.Now() }

// EventTime returns when the message's event happened: what its input's
// EventTime function says, or else the record's timestamp. In a firing it is
// the timer's due time. It is the zero time if there is none.
func (c *untyped) EventTime() time.Time { return record.Time(c.handling().EventTime) }

// Watermark returns how far event time has come, with this message included. It
// never goes back, and is the zero time until all inputs have had a message or are idle.
func (c *untyped) Watermark() time.Time {
	h := c.handling()
	if !h.Running("Watermark") {
		return time.Time{}
	}
	return record.Time(h.Frame.Watermark)
}

// SetTimer has the graph's OnTimer handler called for this key once the wall
// clock has reached due. It replaces the key's timer of that name.
//
// A key needs no value to have timers, and [Context.Delete] leaves them. It can
// have 1,000, with names of up to 255 bytes.
func (c *untyped) SetTimer(name string, due time.Time) {
	c.handling().Use("SetTimer", func(f *frame.Frame) error { return f.SetTimer(name, record.WallClock, due) })
}

// SetEventTimer is [Context.SetTimer] for a timer that waits for the watermark.
// Once due, it fires before the key's next message.
func (c *untyped) SetEventTimer(name string, due time.Time) {
	c.handling().Use("SetEventTimer", func(f *frame.Frame) error { return f.SetTimer(name, record.EventClock, due) })
}

// CancelTimer removes the key's timer of that name, if it has one.
func (c *untyped) CancelTimer(name string) {
	c.handling().Use("CancelTimer", func(f *frame.Frame) error { return f.CancelTimer(name) })
}

// Timer returns the key's pending timer of that name.
func (c *untyped) Timer(name string) (Timer, bool) {
	h := c.handling()
	if !h.Readable("Timer") {
		return Timer{}, false
	}
	t, pending := h.Frame.Timer(name)
	return Timer{t.Name, record.Time(t.Due), t.Clock == record.EventClock}, pending
}

// MarkLate counts the message as late in the processor's metrics and log, and does nothing else.
func (c *untyped) MarkLate() {
	h := c.handling()
	if h.Running("MarkLate") {
		h.Frame.Late = true
	}
}
