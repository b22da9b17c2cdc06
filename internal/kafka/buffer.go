package kafka

import (
	"sync/atomic"

	"github.com/goka/goka/internal/record"
)

// queuedHeaderBytes is about what librdkafka and we hold for each header, beside its bytes.
const queuedHeaderBytes = 64

// A buffer bounds the bytes of a producer's unreported writes. librdkafka's own limit counts only values.
type buffer struct {
	limitBytes int64
	usedBytes  atomic.Int64
}

func queuedBytes(r *record.Outgoing) int64 {
	n := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += queuedHeaderBytes + len(h.Key) + len(h.Value)
	}
	return int64(n)
}

// take reports whether there was room. An empty buffer has room for any write.
func (b *buffer) take(bytes int64) bool {
	for {
		used := b.usedBytes.Load()
		if used > 0 && used+bytes > b.limitBytes {
			return false
		}
		if b.usedBytes.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

func (b *buffer) free(bytes int64) { b.usedBytes.Add(-bytes) }
