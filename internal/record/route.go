package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"sync/atomic"
)

// ErrBatchRefused is wrapped by the errors of all writes in a batch that has an invalid record.
var ErrBatchRefused = errors.New("a record in its batch is invalid")

// A Route is what a writer knows of a topic. It is safe for concurrent use.
type Route struct {
	MaxRecordBytes int
	Times          TimeLimits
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
	return fmt.Errorf("the record for key %.100q takes %d bytes, and the limit for topic %s is %d "+
		"(its max.message.bytes, or a sixteenth of the memory budget if that is less): raise it and start again, which needs no reset",
		key, size, topic, limit)
}

// A Partitioner maps keys to partitions as one family of clients does.
// librdkafka has all three, but one producer of ours writes to topics of any family.
type Partitioner int

// The partitioners.
const (
	Murmur2 Partitioner = iota
	CRC32
	FNV1a
)

func (p Partitioner) String() string {
	return [...]string{"Java (murmur2)", "librdkafka (CRC32)", "sarama (FNV-1a)"}[p]
}

// Partition returns the key's partition, or false for a key that may go to any.
func (p Partitioner) Partition(key []byte, partitions int32) (int32, bool) {
	switch {
	case key == nil, p == CRC32 && len(key) == 0:
		return 0, false
	case p == CRC32:
		return int32(crc32.ChecksumIEEE(key) % uint32(partitions)), true
	case p == FNV1a:
		h := fnv.New32a()
		h.Write(key)
		n := int32(h.Sum32()) % partitions
		return max(n, -n), true
	default:
		return int32(murmur2(key)&0x7fffffff) % partitions, true
	}
}

// murmur2 is the 32-bit MurmurHash2 with the seed that Kafka's Java client uses.
func murmur2(data []byte) uint32 {
	const seed, mix = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * mix
		h = h*mix ^ (k^k>>24)*mix
	}
	if len(data) > 0 {
		var rest [4]byte
		copy(rest[:], data)
		h = (h ^ binary.LittleEndian.Uint32(rest[:])) * mix
	}
	h = (h ^ h>>13) * mix
	return h ^ h>>15
}
