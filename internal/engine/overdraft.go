package engine

import (
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
)

// A partition stops handling when its share of the memory is used. But one message can go far beyond a small
// share, with a large value or many emits, and all partitions could do so at once.

const (
	overdraftPoll = 10 * time.Millisecond
	// overdraftPatience keeps a partition that is stuck from stopping the others.
	overdraftPatience = 5 * time.Second
	// manyEmits is from how many on a message's emits count while they wait for the producer.
	manyEmits = 64
	// largeValueBytes is from what size on a message counts while it is handled, as handlingCopies of
	// itself: the record, its decoded value, the encoded state, the cache's entry and an output.
	largeValueBytes, handlingCopies = 2 << 20, 5
)

// An Overdraft is what an instance's partitions hold beyond their shares. While it is over
// its limit, none of them takes another message.
type Overdraft struct {
	LimitBytes int64
	// BeforeLarge is called before a large message is handled, unless it is nil.
	BeforeLarge func()
	bytes       atomic.Int64
}

// noteOverdraft is given what the task holds beside its checkpoints.
func (t *task) noteOverdraft(moreBytes int64) {
	t.setOverdraft(max(t.fillingBytes()+t.openBytes+moreBytes-t.limitBytes, 0))
}

// noteHandling comes before the handler, so that other partitions do not begin on large messages meanwhile.
func (t *task) noteHandling(r *record.Record) {
	if len(r.Value) < largeValueBytes {
		return
	}
	t.noteOverdraft(handlingCopies * int64(len(r.Value)))
	if o := t.config.Overdraft; o != nil && o.BeforeLarge != nil {
		o.BeforeLarge()
	}
}

func (t *task) setOverdraft(bytes int64) {
	if bytes != t.overdrawn && t.config.Overdraft != nil {
		t.config.Overdraft.bytes.Add(bytes - t.overdrawn)
		t.overdrawn = bytes
	}
}

// waitsForMemory reports whether the task must leave its messages where they are for now.
func (t *task) waitsForMemory() bool {
	o := t.config.Overdraft
	if o == nil || o.bytes.Load() <= o.LimitBytes {
		t.waitingSince = time.Time{}
		return false
	}
	if t.waitingSince.IsZero() {
		t.waitingSince = t.config.Now()
	}
	waits := t.config.Now().Sub(t.waitingSince) < overdraftPatience
	t.refused = t.refused || waits
	return waits
}

// pollForMemory shortens the driver's wait if the task has refused a message since the last call. Nothing else would wake it.
func (t *task) pollForMemory(wait time.Duration) time.Duration {
	t.polling, t.refused = t.refused, false
	if t.polling {
		return min(wait, overdraftPoll)
	}
	return wait
}
