package context

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

// A Header is one record header. A nil Value is null, and differs from an
// empty one.
type Header struct {
	Key   string
	Value []byte
}

// A Message is an encoded record on its way to a topic. The Message and
// Tombstone methods of a stream or table make one. If encoding failed, sending
// the message reports it. Its methods return a changed copy.
type Message record.Message

func (m Message) draft() record.Draft { return record.Message(m).Draft() }

// WithHeader adds a header. A key may be repeated.
func (m Message) WithHeader(key string, value []byte) Message {
	d := m.draft()
	d.Err = cmp.Or(d.Err, checkHeaderKey(key))
	d.Headers = append(slices.Clip(d.Headers), record.Header{Key: key, Value: slices.Clone(value)})
	return Message(d.Message())
}

func checkHeaderKey(key string) error {
	if strings.ContainsRune(key, 0) { // librdkafka would cut it short
		return fmt.Errorf("header key %q holds a zero byte", key)
	}
	return nil
}

// WithTimestamp sets the record's timestamp, which Kafka keeps in
// milliseconds. The default, and the meaning of the zero time, is the moment
// of sending. In a graph's own loop it is the event time of the message at hand.
//
// A time for which the topic would refuse the record, or delete it early, is sent in
// the header goka-timestamp instead. This library's readers take it from there.
func (m Message) WithTimestamp(t time.Time) Message {
	d := m.draft()
	if !t.IsZero() && (t.Before(time.UnixMilli(1)) || t.After(time.UnixMilli(math.MaxInt64))) && d.Err == nil {
		d.Err = fmt.Errorf("timestamp %s is not between 1970 and the last millisecond that 64 bits can count", t)
	}
	d.Timestamp = t
	return Message(d.Message())
}

// WithoutKey makes the key null. Such messages spread over all partitions.
func (m Message) WithoutKey() Message {
	d := m.draft()
	d.Key = nil
	return Message(d.Message())
}
