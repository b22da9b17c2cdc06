package record

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrBatchRefused is wrapped by the errors of all writes in a batch that has an invalid record.
var ErrBatchRefused = errors.New("a record in its batch is invalid")

// A Route is what a writer knows of a topic. It is safe for concurrent use.
type Route struct {
	MaxRecordBytes int
	Partitions     atomic.Int32 // raised when the topic grows

	keyless atomic.Uint32
}

// NewRoute returns the route to a topic.
func NewRoute(partitions int32, maxRecordBytes int) *Route {
	r := &Route{MaxRecordBytes: maxRecordBytes}
	r.Partitions.Store(partitions)
	return r
}

// Address picks the record's partition, or says why the topic cannot take it
// with spareBytes still to be added.
func (r *Route) Address(o *Outgoing, p Partitioner, spareBytes int) error {
	if n := o.Size() + spareBytes; n > r.MaxRecordBytes {
		return TooLarge(o.Topic, o.Key, n, r.MaxRecordBytes)
	}
	partitions := r.Partitions.Load()
	partition, keyed := p.Partition(o.Key, partitions)
	if !keyed {
		partition = int32(r.keyless.Add(1) % uint32(partitions))
	}
	o.Partition = partition
	return nil
}

// TooLarge returns the error for a record over its topic's limit.
func TooLarge(topic string, key []byte, size, limit int) error {
	return fmt.Errorf("the record for key %.100q takes %d bytes, and the limit for topic %s is %d (max.message.bytes)",
		key, size, topic, limit)
}
