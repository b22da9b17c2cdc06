package flow

import "github.com/goka/goka/internal/frame"

// A side is one half of a join or of a change, and may be missing.
type side struct {
	value   any
	present bool
}

func (m message) side() side { return side{m.value, !m.deleted} }

// pointerTo returns nil for a missing side.
func pointerTo[T any](s side) *T {
	if !s.present {
		return nil
	}
	return new(as[T](s.value))
}

// decodeSide is given nil for a missing one.
func (c *format) decodeSide(data []byte) (side, error) {
	if data == nil {
		return side{}, nil
	}
	value, err := c.decode(data)
	return side{value, true}, err
}

// receivedSide is decodeSide for a part of the message at hand. A failure is left in the frame.
func (c *format) receivedSide(f *frame.Frame, data []byte) (_ side, ok bool) {
	s, err := c.decodeSide(data)
	return s, decoded(f, err)
}

// storedSide is decodeSide for a part of the key's state. A failure is left in the frame, and stops the processor.
func (c *format) storedSide(f *frame.Frame, data []byte) (_ side, ok bool) {
	if data == nil {
		return side{}, true
	}
	value, err := frame.DecodeState[any](f, c, data)
	return side{value, true}, err == nil
}
