package record

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
)

// PackHeader marks a record of an inbox whose value holds several events. It has their number, in decimal.
const PackHeader = "goka-pack"

const packVersion = 1

// An event's flags say what it has in common with the one before it. The first follows one with a null key and no headers.
const (
	sameKey = 1 << iota
	sameHeaders
	knownEventFlags = 1<<iota - 1
)

// A Pack gathers events for one partition of an inbox. docs/formats.md has its layout.
type Pack struct {
	data   []byte
	count  int
	last   Outgoing
	lastMs int64
}

// Empty reports whether it has no event.
func (p *Pack) Empty() bool { return p.count == 0 }

// Memory returns the bytes that it holds.
func (p *Pack) Memory() int { return cap(p.data) }

// Fits reports whether its record would be within a limit after one more event.
func (p *Pack) Fits(event *Outgoing, limitBytes int) bool {
	// What Size allows for an event's framing in Kafka is more than it takes here, together with the pack's header.
	return framingBytes+len(p.data)+event.Size() <= limitBytes
}

// Add appends an event. All must have the same topic and partition.
func (p *Pack) Add(event *Outgoing) {
	if p.count == 0 {
		p.data = []byte{packVersion}
	}
	if needed := event.Size(); cap(p.data)-len(p.data) < needed { // append would grow by a quarter, and copy each byte five times
		p.data = slices.Grow(p.data, len(p.data)+needed)
	}
	var flags byte
	if SameBytes(event.Key, p.last.Key) {
		flags |= sameKey
	}
	if slices.EqualFunc(event.Headers, p.last.Headers, func(a, b Header) bool { return a.Key == b.Key && SameBytes(a.Value, b.Value) }) {
		flags |= sameHeaders
	}
	ms := Millis(event.Timestamp)
	data := binary.AppendVarint(append(p.data, flags), ms-p.lastMs)
	if flags&sameKey == 0 {
		data = AppendOptional(data, event.Key)
	}
	if flags&sameHeaders == 0 {
		data = AppendNumbers(data, int64(len(event.Headers)))
		for _, h := range event.Headers {
			data = AppendOptional(AppendField(data, h.Key), h.Value)
		}
	}
	p.data, p.count, p.last, p.lastMs = AppendOptional(data, event.Value), p.count+1, *event, ms
}

// SameBytes tells empty from null.
func SameBytes(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// Take empties a pack that has events, and returns its record. A single event goes as it is.
func (p *Pack) Take() Outgoing {
	out := p.last
	if p.count > 1 {
		count := Header{PackHeader, strconv.AppendInt(nil, int64(p.count), 10)}
		out = Outgoing{Topic: out.Topic, Partition: out.Partition, Value: p.data, Headers: []Header{count}}
	}
	*p = Pack{}
	return out
}
