package frame

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
)

// A WindowHost gives package window what the public context lacks: collections that need no
// declaration and go with the value, what has closed under earlier settings, and a value
// that is decoded bit by bit. That package knows nothing else of a frame.
type WindowHost struct{ h *Handling }

// WindowHostOf returns the host of a handler's call.
func WindowHostOf(e Event) WindowHost { return WindowHost{e.handling()} }

const windowHandler = "a window's handler"

// Failed reports whether the message has.
func (w WindowHost) Failed() bool {
	f := w.h.Frame
	return !w.h.Running(windowHandler) || f.Err != nil || f.Collections != nil && f.Collections.Err() != nil
}

// Closed returns the watermark, and what had closed when the rule last changed. It has the partition store the rule.
func (w WindowHost) Closed(rule record.WindowRule) (watermark int64, closed record.Closed) {
	if !w.h.Running(windowHandler) {
		return 0, closed
	}
	return w.h.Frame.Watermark, w.h.Frame.ClosedWindows(rule)
}

// StateRoom says how far the table's senders may run ahead, by the present key.
func (w WindowHost) StateRoom(room record.Room) {
	if w.h.Running(windowHandler) {
		w.h.Frame.Room = w.h.Frame.Room.Within(room)
	}
}

// IsInApp reports whether the handler is that of a stage.
func (w WindowHost) IsInApp() bool { return w.h.Running(windowHandler) && w.h.Frame.Targets.OfApp }

// Value returns the key's value as it is stored.
func (w WindowHost) Value() []byte {
	if !w.h.Running(windowHandler) {
		return nil
	}
	return w.h.Frame.State
}

// MaxValueBytes returns the most that a key's record can hold.
func (w WindowHost) MaxValueBytes() int {
	if !w.h.Running(windowHandler) {
		return 0
	}
	return w.h.Frame.Targets.MaxTableBytes
}

// Undecodable fails the message if err is not nil, as when the value could not be decoded.
func (w WindowHost) Undecodable(err error) {
	if err != nil && w.h.Running(windowHandler) {
		w.h.Frame.Fail(w.h.Frame.undecodable(err))
	}
}

// Roomy is embedded in the handlers of windows and joins. It has their room as far as that is known before they run.
type Roomy struct{ known record.Room }

// NewRoomy returns one with a room.
func NewRoomy(room record.Room) Roomy { return Roomy{room} }

func (r Roomy) room() record.Room { return r.known }

// RoomOf returns that of what embeds a [Roomy].
func RoomOf(handlers interface{ room() record.Room }) record.Room { return handlers.room() }

// SetDeadLetter has value called for the firing's dead letter, in place of the key's state.
func (w WindowHost) SetDeadLetter(value func() ([]byte, error)) {
	if w.h.Running(windowHandler) {
		w.h.Frame.DeadLetter = value
	}
}

// HasCollections is false only if the key has none. It is quicker than opening one.
func (w WindowHost) HasCollections() bool {
	return w.h.Running(windowHandler) && w.h.Frame.Collections != nil
}

// Read opens one of the library's own maps for reading.
func (w WindowHost) Read(name string) (c collections.Collection) {
	if w.h.Running(windowHandler) {
		c, _ = w.h.Frame.Collections.Open(ownMap(name), 0) // nobody else can have made it
	}
	return c
}

// Change opens one of the library's own maps for a change. An error fails the message.
func (w WindowHost) Change(name string, change func(collections.Collection)) {
	w.h.Use("window", func(f *Frame) error {
		opened, err := f.Collection(ownMap(name))
		if err != nil {
			return err
		}
		change(opened)
		return f.CollectionsChanged()
	})
}

func ownMap(name string) collections.Declaration {
	return collections.Declaration{Name: name, Type: collections.StringMap}
}

// A LazyCodec can leave parts of a value for [DecodePart], until a window's handler needs them.
type LazyCodec[S any] interface {
	DecodeLazily(data []byte, host WindowHost) (S, error)
}

// Lazy marks a [LazyCodec]. Asking for a generic interface would cost every message a search.
type Lazy interface{ Lazy(WindowHost) }

// LazyValue returns the key's state as its [LazyCodec] has left it.
func LazyValue[S any](c Context[S]) (value S) {
	if c.handling().Readable("Value") {
		value = c.state().value
	}
	return value
}

// CodecOf returns the table's codec.
func CodecOf[S any](c Context[S]) codec.Codec[S] { return c.state().codec }

// DecodePart is [DecodeState] for a window's handler.
func DecodePart[T any](w WindowHost, c codec.Codec[T], data []byte) (T, error) {
	return DecodeState(w.h.Frame, c, data)
}
