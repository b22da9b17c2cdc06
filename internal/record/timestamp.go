package record

import (
	"strconv"
	"time"
)

// TimestampHeader holds a timestamp that its record could not carry, in Unix milliseconds.
const TimestampHeader = "goka-timestamp"

// noTimestamp is how Kafka writes that a record has none.
const noTimestamp = -1

// TimestampMillis returns a fetched record's timestamp as Kafka has it.
func (r *Record) TimestampMillis() int64 {
	if r.Timestamp.IsZero() {
		return noTimestamp
	}
	return r.Timestamp.UnixMilli()
}

// Writable reports whether the client can write a timestamp. librdkafka takes 0
// for "now", and its binding converts through nanoseconds.
func Writable(t time.Time) bool {
	return t.IsZero() || t.UnixMilli() == noTimestamp || t.UnixMilli() > 0 && t.Year() <= 2261
}

// MoveTimestampToHeader has o written with the time of sending.
func (o *Outgoing) MoveTimestampToHeader() {
	moved := Header{TimestampHeader, strconv.AppendInt(nil, o.Timestamp.UnixMilli(), 10)}
	o.Headers, o.Timestamp = append(o.Headers[:len(o.Headers):len(o.Headers)], moved), time.Time{}
}

// RestoreTimestamp undoes MoveTimestampToHeader. It passes over a header that is no number.
func (r *Record) RestoreTimestamp() {
	moved := FindHeader(r.Headers, TimestampHeader)
	if moved == nil {
		return
	}
	if ms, err := strconv.ParseInt(string(moved), 10, 64); err == nil {
		r.Timestamp = time.UnixMilli(ms)
	}
}
