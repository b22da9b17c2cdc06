package engine

import (
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/state"
)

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

// An Overdraft is what an instance's partitions hold beyond their shares. While it is over its limit, none of them
// takes another message. One message can go far beyond a small share, with a large value or many emits, and all could do so at once.
type Overdraft struct {
	LimitBytes int64
	// BeforeLarge is called before a large message is handled, unless it is nil.
	BeforeLarge func()
	bytes       atomic.Int64
}

// A load is the memory that checkpoints take.
type load struct {
	bytes  int64
	writes int64 // the part of it that lies beside the cache
}

func (l load) plus(other load) load  { return load{l.bytes + other.bytes, l.writes + other.writes} }
func (l load) minus(other load) load { return load{l.bytes - other.bytes, l.writes - other.writes} }

// A memoryLimit keeps a task within its share of the instance's memory.
type memoryLimit struct {
	bytes           int64 // for the cache with the checkpoints
	checkpointBytes int64 // for the checkpoints alone
	writeBytes      int64 // for their writes and jobs, which are the part of them that the cache does not hold
	batchInputs     int64 // that share the room for gathered messages

	overdraft    *Overdraft // nil if memory does not matter
	overdrawn    int64      // the task's part of it
	now          func() time.Time
	waitingSince time.Time // for the overdraft to shrink

	refused bool // it has left a message where it was, since the driver last asked how long to wait
	polling bool // so the driver has been told to come back soon
}

// set also divides among the tables what the checkpoints' writes leave. Those can take a third from a cache that is full.
func (m *memoryLimit) set(bytes, checkpointBytes int64, l *ledger) {
	needs, free := make([]int64, len(l.tables)), bytes
	for i, t := range l.tables {
		needs[i] = t.Need(t.node.Overwrites)
		free -= needs[i]
	}
	m.bytes, m.checkpointBytes, m.writeBytes = bytes, min(bytes, checkpointBytes), max(free, bytes/3)
	for i, limit := range state.Share(bytes-min(l.fillingLoad().plus(l.openLoad).writes, m.writeBytes), needs) {
		t := l.tables[i]
		t.limitBytes = limit
		t.trim()
		t.SetHeadLimit(m.headLimit(t))
	}
}

// headLimit is how many bytes of pending changes make a key wait for its spill. Several
// checkpoints may each hold them, and the rest of the record is for the value and one more message.
func (m *memoryLimit) headLimit(t *table) int {
	return int(min(int64(t.node.frame.Targets.MaxTableBytes/2), m.checkpointBytes/16))
}

// partialBytes is how much an outbox may hold of partial results.
func (m *memoryLimit) partialBytes() int64 {
	const most = 4 << 20
	return min(m.checkpointBytes/4, m.writeBytes/4, most)
}

// isFull reports whether the checkpoint that is filling must be sealed before another message.
func (m *memoryLimit) isFull(filling load) bool {
	return filling.bytes > m.checkpointBytes/8*5 || filling.writes > m.writeBytes/8*5
}

// isExhausted lets all checkpoints together take three quarters of the limit. The rest is left for keys that are only read.
func (m *memoryLimit) isExhausted(held load) bool {
	return held.bytes > m.checkpointBytes/4*3 || held.writes > m.writeBytes
}

// hold is told what the task holds beside its cache.
func (m *memoryLimit) hold(bytes int64) {
	if overdrawn := max(bytes-m.bytes, 0); overdrawn != m.overdrawn && m.overdraft != nil {
		m.overdraft.bytes.Add(overdrawn - m.overdrawn)
		m.overdrawn = overdrawn
	}
}

// beforeLarge comes before a large message's handler, so that other partitions do not begin on such messages meanwhile.
func (m *memoryLimit) beforeLarge(heldBytes int64, valueBytes int) {
	m.hold(heldBytes + handlingCopies*int64(valueBytes))
	if m.overdraft != nil && m.overdraft.BeforeLarge != nil {
		m.overdraft.BeforeLarge()
	}
}

// mustWait reports whether the task must leave its messages where they are for now.
func (m *memoryLimit) mustWait() bool {
	if o := m.overdraft; o == nil || o.bytes.Load() <= o.LimitBytes {
		m.waitingSince = time.Time{}
		return false
	}
	if m.waitingSince.IsZero() {
		m.waitingSince = m.now()
	}
	waits := m.now().Sub(m.waitingSince) < overdraftPatience
	m.refused = m.refused || waits
	return waits
}

// poll shortens the driver's wait if the task has refused a message since the last call. Nothing else would wake it.
func (m *memoryLimit) poll(wait time.Duration) time.Duration {
	if m.polling, m.refused = m.refused, false; m.polling {
		return min(wait, overdraftPoll)
	}
	return wait
}
