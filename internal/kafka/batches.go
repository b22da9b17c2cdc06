package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// shrinkFactor is by how much a topic's batches get smaller when one is refused.
const shrinkFactor = 4

// errBatchTooLarge is wrapped by the error of a write that may fit a smaller batch.
var errBatchTooLarge = errors.New("its batch was too large, and later ones are smaller")

func isTooLarge(err error) bool { return hasCode(err, ck.ErrMsgSizeTooLarge, ck.ErrRecordListTooLarge) }

// BatchLimits keep the batches of some topics below batch.size, which is fixed for
// a producer's life. They do so by bounding each partition's unreported bytes.
// A producer hands them on to the one that replaces it.
type BatchLimits struct {
	log  *slog.Logger
	used atomic.Bool // spares most producers the mutex

	mu     sync.Mutex
	topics map[string]*topicLimit
}

type topicLimit struct {
	bytes      int
	unreported map[int32]int // bytes, by partition

	// plainRefusals counts those of writes from before the limit, which may share a batch with any other.
	plainRefusals int
}

// A limitedWrite is one to a topic with a limit, or one that fills a batch by itself.
type limitedWrite struct {
	record.Acker
	topic      *topicLimit // nil if it has none
	partition  int32
	bytes      int
	batchBytes int // the limit when it was admitted

	plainRefusals int // the topic's at that time
}

func newBatchLimits(log *slog.Logger) *BatchLimits {
	return &BatchLimits{log: log, topics: map[string]*topicLimit{}}
}

// Lower limits a topic's batches, unless they have a lower limit.
func (l *BatchLimits) Lower(topic string, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lower(topic, bytes)
}

func (l *BatchLimits) lower(topic string, bytes int) (changed bool) {
	if t := l.topics[topic]; t != nil {
		changed = bytes < t.bytes
		t.bytes = min(t.bytes, bytes)
		return changed
	}
	l.topics[topic] = &topicLimit{bytes: bytes, unreported: map[int32]int{}}
	l.used.Store(true)
	return true
}

// admit returns what is to take a write's report, or false if the write must
// wait for earlier ones. What it returns must be released.
func (l *BatchLimits) admit(r *record.Outgoing, ack record.Acker, batchBytes int) (record.Acker, bool) {
	bytes := r.Size()
	if l.used.Load() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if t := l.topics[r.Topic]; t != nil && t.bytes < batchBytes {
			if ahead := t.unreported[r.Partition]; ahead > 0 && ahead+bytes > t.bytes {
				return nil, false
			}
			t.unreported[r.Partition] += bytes
			return &limitedWrite{ack, t, r.Partition, bytes, t.bytes, t.plainRefusals}, true
		}
	}
	if bytes >= batchBytes {
		return &limitedWrite{Acker: ack, bytes: bytes, batchBytes: batchBytes}, true
	}
	return ack, true
}

func (l *BatchLimits) release(ack record.Acker) {
	if w, ok := ack.(*limitedWrite); ok && w.topic != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		w.topic.unreported[w.partition] -= w.bytes
	}
}

// refuse returns the error for a write that the broker found too large. That is
// final only if it had its batch to itself; otherwise the topic's batches shrink.
func (l *BatchLimits) refuse(topic string, ack record.Acker, batchBytes int, cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	w, limited := ack.(*limitedWrite)
	if limited {
		batchBytes = w.batchBytes
		if w.bytes >= batchBytes && (w.topic == nil || w.topic.plainRefusals == w.plainRefusals) {
			return fmt.Errorf("a record of %d bytes is over the topic's limit: %w", w.bytes, cause)
		}
	}
	if smaller := batchBytes / shrinkFactor; l.lower(topic, smaller) {
		l.log.Info("the broker has refused a batch as too large, so the topic's batches are made smaller", "topic", topic, "bytes", smaller)
	}
	if !limited {
		l.topics[topic].plainRefusals++
	}
	return &record.TransientError{Err: fmt.Errorf("%w: %w", errBatchTooLarge, cause)}
}
