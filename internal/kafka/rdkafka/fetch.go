package rdkafka

// #include "batch.h"
import "C"

import (
	"bytes"
	"fmt"
	"time"
	"unsafe"

	"github.com/goka/goka/internal/record"
)

// sharedBytes is up to what size the parts of a record share an allocation. So
// a handler that keeps a key holds on to little more, and never to another record.
const sharedBytes = 512

// maxHeaders is the most that librdkafka reads of one record.
const maxHeaders = 100_000

// A Run is consecutive records of one partition.
type Run struct {
	Topic     string
	Partition int32
	Records   []record.Record
	Bytes     int64 // the sum of their sizes
	Err       error // the record after them cannot be read, so nothing later may be used
}

// Fetched is what one call has taken from librdkafka's queue.
type Fetched struct {
	Runs    []Run // valid until the next call, though the records are the caller's
	Event         // which has followed them
	Drained bool  // the queue was empty
}

// Fetch waits only for the first record, and stops after about maxBytes.
func (c *Consumer) Fetch(timeout time.Duration, maxBytes int64) Fetched {
	if c.batch == nil {
		c.batch = (*C.goka_batch)(C.malloc(C.sizeof_goka_batch))
	}
	C.goka_fetch(c.queue, milliseconds(timeout), C.size_t(maxBytes), c.batch)
	clear(c.runs)
	c.runs = c.runs[:0]
	for rest := c.batch.messages[:c.batch.count]; len(rest) > 0; {
		first, length := rest[0].message, 1
		for length < len(rest) && rest[length].message.partition == first.partition && rest[length].message.rkt == first.rkt {
			length++
		}
		run := Run{Topic: C.GoString(C.rd_kafka_topic_name(first.rkt)), Partition: int32(first.partition), Records: make([]record.Record, length)}
		for i := range run.Records {
			if rest[i].headers_unreadable != 0 {
				run.Records, run.Err = run.Records[:i], fmt.Errorf("topic %s partition %d offset %d: the record's headers are malformed, or more than the %d that can be read",
					run.Topic, run.Partition, rest[i].message.offset, maxHeaders)
				break
			}
			c.copyRecord(&run.Records[i], &rest[i])
			run.Bytes += int64(run.Records[i].Size())
		}
		c.runs, rest = append(c.runs, run), rest[length:]
	}
	C.goka_release(c.batch)
	return Fetched{c.runs, c.take(c.batch.other), c.batch.drained != 0}
}

func (c *Consumer) copyRecord(r *record.Record, f *C.goka_fetched) {
	m := f.message
	var room arena
	if size := m.key_len + m.len + f.first_header.value_len; size <= sharedBytes {
		room = make(arena, size)
	}
	r.Key, r.Value, r.Offset = room.copy(borrow(m.key, m.key_len)), room.copy(borrow(m.payload, m.len)), int64(m.offset)
	if f.timestamp != -1 {
		r.Timestamp = time.UnixMilli(int64(f.timestamp))
	}
	if f.header_count == 0 {
		return
	}
	r.Headers = make([]record.Header, f.header_count)
	for i := range r.Headers {
		h := f.first_header
		if i > 0 {
			h = C.goka_header_at(f.headers, C.size_t(i))
		}
		if name := borrow(unsafe.Pointer(h.name), h.name_len); string(name) != c.headerKey {
			c.headerKey = string(name)
		}
		r.Headers[i] = record.Header{Key: c.headerKey, Value: room.copy(borrow(h.value, h.value_len))}
	}
}

// An arena is the unused rest of an allocation.
type arena []byte

// copy keeps nil and empty apart.
func (a *arena) copy(data []byte) []byte {
	if len(data) == 0 || len(data) > len(*a) {
		return bytes.Clone(data)
	}
	n := copy(*a, data)
	data, *a = (*a)[:n:n], (*a)[n:]
	return data
}
