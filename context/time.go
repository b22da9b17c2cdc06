package context

import (
	"time"

	"github.com/goka/goka/internal/record"
)

// A Timer is one of a key's timers. Times are kept in milliseconds.
type Timer struct {
	Name string
	Due  time.Time
	// EventTime says that it waits for the watermark, and not for the wall clock.
	EventTime bool
}

// Now returns the wall-clock time. In gokatest that is the test's clock.
func (c *Context[S]) Now() time.Time { return c.handling().Input.Now() }

// EventTime returns when the message's event happened: what its input's
// EventTime function says, or else the record's timestamp. In a firing it is
// the timer's due time. It is the zero time if there is none.
func (c *Context[S]) EventTime() time.Time { return record.Time(c.handling().EventTime) }

// Watermark returns how far event time has come, with this message included. It
// never goes back, and is the zero time until all inputs have had a message or are idle.
func (c *Context[S]) Watermark() time.Time {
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
func (c *Context[S]) SetTimer(name string, due time.Time) {
	h := c.handling()
	if h.Running("SetTimer") {
		h.Check("SetTimer", h.Frame.SetTimer(name, record.WallClock, due))
	}
}

// SetEventTimer is [Context.SetTimer] for a timer that waits for the watermark.
// Once due, it fires before the key's next message.
func (c *Context[S]) SetEventTimer(name string, due time.Time) {
	h := c.handling()
	if h.Running("SetEventTimer") {
		h.Check("SetEventTimer", h.Frame.SetTimer(name, record.EventClock, due))
	}
}

// CancelTimer removes the key's timer of that name, if it has one.
func (c *Context[S]) CancelTimer(name string) {
	h := c.handling()
	if h.Running("CancelTimer") {
		h.Check("CancelTimer", h.Frame.CancelTimer(name))
	}
}

// Timer returns the key's pending timer of that name.
func (c *Context[S]) Timer(name string) (Timer, bool) {
	h := c.handling()
	if !h.Readable("Timer") {
		return Timer{}, false
	}
	t, pending := h.Frame.Timer(name)
	return Timer{t.Name, record.Time(t.Due), t.Clock == record.EventClock}, pending
}

// MarkLate counts the message as late in the processor's metrics, and does nothing else.
func (c *Context[S]) MarkLate() {
	h := c.handling()
	if h.Running("MarkLate") {
		h.Frame.Late = true
	}
}
