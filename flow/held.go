package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A held record is one that a stage has stored as it came, to handle it in a later firing.
type held struct {
	at      time.Time
	value   []byte // nil for a deletion
	headers []record.Header
}

func heldOf(f *frame.Frame) held {
	return held{time.UnixMilli(f.EventTime), f.Record.Value, f.Record.Headers}
}

func (h held) encode() []byte {
	data := record.AppendOptional(record.AppendTime(roomFor(len(h.value)), h.at), h.value)
	for _, header := range h.headers {
		data = record.AppendOptional(record.AppendPresent(data, header.Key), header.Value)
	}
	return data
}

func parseHeld(data []byte) (held, error) {
	r := record.NewReader(data)
	h := held{at: r.Time(), value: r.Optional()}
	for r.More() {
		h.headers = append(h.headers, record.Header{Key: string(r.Present()), Value: r.Optional()})
	}
	return h, finish(&r)
}

// resume makes a held record that of the firing at hand. Middleware, later steps and a dead letter then see its time, value and headers.
func resume(f *frame.Frame, stored []byte) (ok bool) {
	h, err := parseHeld(slices.Clone(stored)) // the emits keep parts of it
	if err != nil {
		f.Fail(frame.Query{Topic: f.Targets.Table, Key: f.Key}.Explain(fmt.Errorf("decode a message that is held: %w", err)))
		return false
	}
	f.EventTime, f.Record.Timestamp = record.Millis(h.at), h.at
	f.Record.Value, f.Record.Headers = h.value, append(f.Record.Headers, h.headers...)
	f.DeadLetter = func() ([]byte, error) { return h.value, nil }
	return true
}

// replay passes the record that was resumed to a handler, as if it had just come through the inlet.
func (in inlet) replay(f *frame.Frame, handler step) {
	m, err := in.read(f)
	if f.Fail(err); err == nil {
		handler(f, m)
	}
}
