package flow

import (
	"fmt"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A message is what passes from step to step: an event of a stream, or the new state of a table's row.
type message struct {
	key string
	at  time.Time
	payload
	keyless bool // its key is null
	deleted bool // the row is gone, and the payload is zero

	inRun *frame.Frame // set if it follows another event in a run
}

// A payload is a value, and its bytes if it has been decoded or encoded already. Those are passed on and stored as
// they are. So a source's codec is never asked to encode, and fields that the value's type lacks are not lost.
type payload struct {
	value   any
	encoded []byte
	format  *format // of those bytes
	asRead  bool    // they are the value of the record at hand
}

// messageOf gives a payload the key and event time of what is being handled.
func messageOf(f *frame.Frame, p payload) message {
	return message{key: f.Key, keyless: f.Record.Key == nil, at: record.Time(f.EventTime), payload: p}
}

func deletionOf(f *frame.Frame) message { return messageOf(f, payload{}).deletion() }

func (m message) deletion() message {
	m.payload, m.deleted = payload{}, true
	return m
}

// withValue keeps all else of a message.
func (m message) withValue(value any) message {
	m.payload = payload{value: value}
	return m
}

// bytesIn returns the message's value in a format, and nil for a deletion. A failure is left in the frame.
func (m message) bytesIn(f *frame.Frame, c *format, topic string) (data []byte, ok bool) {
	if m.deleted || c.is(m.format) {
		return m.encoded, true
	}
	data, err := c.Encode(m.value)
	if err != nil {
		f.Fail(fmt.Errorf("encode the value of key %.100q for topic %s: %w", m.key, topic, err))
	}
	return data, err == nil
}

// write always encodes the value, so what leaves the app has only the fields that its type declares.
func (m message) write(f *frame.Frame, topic *topology.Topic, c *format) {
	reencoded := len(f.Record.Headers) > 0 && m.asRead && c.is(m.format)
	m.format = nil
	if data, ok := m.bytesIn(f, c, topic.Name); ok {
		m.emit(f, topic, data, reencoded)
	}
}

// emit also passes on the headers of what is being handled. All its emits share their bytes, since there may be thousands.
// reencoded says that the value is the record's own, and written by the codec that has read it.
func (m message) emit(f *frame.Frame, topic *topology.Topic, value []byte, reencoded bool) {
	draft := topic.Draft([]byte(m.key))
	draft.Value, draft.Timestamp = value, m.at
	if m.keyless {
		draft.Key = nil
	}
	if m.at.IsZero() { // it has no time, and must not be given the present
		draft.Timestamp = time.UnixMilli(0)
	}
	draft.Headers = f.InheritedHeaders(draft.Key, draft.Value, reencoded)
	if err := f.Emit(draft); err != nil {
		f.Fail(fmt.Errorf("%s: %w", "Emit", err))
	}
}
