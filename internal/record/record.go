// Package record holds Kafka's records and positions as plain values, and the
// formats that the library stores in Kafka.
package record

import (
	"time"
	"unsafe"
)

// A Header is one record header. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// A Record is a fetched record. A nil Key or Value is null.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Offset     int64
	Timestamp  time.Time

	// These are for an event that has come in a pack, and has its offset. Continued says that the pack has more.
	Index     int32
	Continued bool

	sent int64 // the timestamp that it came with, if another was restored
}

// Unreadable is the index of a pack that has been left as it is. [CheckPack] tells why.
const Unreadable = -1

// IsPacked reports whether it is an event that has come in a pack.
func (r *Record) IsPacked() bool { return r.Index > 0 || r.Continued }

// Next returns the offset from which to read on after it.
func (r *Record) Next() int64 {
	if r.Continued {
		return r.Offset
	}
	return r.Offset + 1
}

// A Batch is a run of one partition's records, in offset order.
type Batch struct {
	Records []Record

	// Next is the offset to read after this batch. It can lie past the last
	// record, since transaction markers and compaction leave holes.
	Next int64
}

// An Outgoing is a record to be written. A zero Timestamp means now.
type Outgoing struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []Header
	Timestamp  time.Time

	// Decoded may be set for an inlet that combines events. It is what the inlet's codec makes of Value, and shares no memory that can change.
	Decoded any
}

// Lend is for bytes that never change.
func Lend(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Upper bounds on Kafka's framing of a batch with one record, and of a header.
const (
	framingBytes       = 100
	headerFramingBytes = 10
)

// Size is an upper bound on what the record counts against a topic's limit.
func (o *Outgoing) Size() int { return Size(o.Key, o.Value, o.Headers) }

// Size is the record's size as [Outgoing.Size] counts it. That is also close
// to the memory that it takes.
func (r *Record) Size() int { return Size(r.Key, r.Value, r.Headers) }

// Size is that of a record with these parts.
func Size(key, value []byte, headers []Header) int {
	n := framingBytes + len(key) + len(value)
	for _, h := range headers {
		n += headerFramingBytes + len(h.Key) + len(h.Value)
	}
	return n
}

// An Acker learns the fate of a write, exactly once and on any goroutine. A write
// that failed may still have reached the log.
type Acker interface {
	Ack(offset int64, err error)
}

// A Log describes one partition at one moment.
type Log struct {
	TopicID string
	Start   int64
	End     int64 // counts the records of open transactions too
}

// Holds reports whether reading can resume at offset.
func (l Log) Holds(offset int64) bool { return l.Start <= offset && offset <= l.End }

// Empty reports whether the log has no offset to read.
func (l Log) Empty() bool { return l.Start == l.End }

// A Position is a place in a changelog: the next offset to read, and the
// highest epoch before it. Reading from an offset alone could not tell whether
// the first records are stale.
type Position struct {
	Offset int64  `json:"offset"`
	Epoch  uint64 `json:"epoch"`
}

// A Draft is a record that an application has built and not yet sent.
type Draft struct {
	Outgoing
	Partitioner Partitioner
	Err         error // why it cannot be sent
}

// A Message is what the public message is defined as.
type Message struct{ draft Draft }

// Message returns d in the form that applications hold.
func (d Draft) Message() Message { return Message{d} }

// Draft returns a copy of what m holds.
func (m Message) Draft() Draft { return m.draft }
