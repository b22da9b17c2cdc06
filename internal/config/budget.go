package config

// A Budget is the memory, in bytes, for all buffers and caches together.
//
// The parts on the Go heap count twice, since the collector lets the heap grow
// to double what is live. With that a sixteenth is left for passing copies.
type Budget int64

// The default and the smallest budget.
const (
	DefaultBudget Budget = 256 << 20
	MinBudget     Budget = 32 << 20
)

// Cache is for the write-back caches and open checkpoints, on the Go heap.
func (b Budget) Cache() int64 { return int64(b) / 4 }

// Inboxes is for fetched messages that wait for their partition, on the Go heap.
func (b Budget) Inboxes() int64 { return int64(b) / 32 }

// Prefetch is for the fetched messages that librdkafka holds.
func (b Budget) Prefetch() int64 { return int64(b) / 8 }

// Store is for the local store's memtables and block cache.
func (b Budget) Store() int64 { return int64(b) / 8 }

// Producer is for unacknowledged writes.
func (b Budget) Producer() int64 { return int64(b) / 8 }

// ViewStore is for the store of a view, which has no other cache and no producer.
func (b Budget) ViewStore() int64 { return int64(b) / 4 * 3 }
