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

// No part grows past these, however large the budget is.
const (
	maxCacheBytes = 4 << 30 // a partition's cache addresses 2^20 pages, the smallest of 4 kB
	maxQueueBytes = 1 << 30 // librdkafka's settings have ranges, and longer queues gain nothing
	maxStoreBytes = 1 << 40
)

// Cache is for the write-back caches and open checkpoints, on the Go heap.
func (b Budget) Cache() int64 { return min(int64(b)/4, maxCacheBytes) }

// Feeds is for fetched messages that wait for their partition, on the Go heap.
func (b Budget) Feeds() int64 { return min(int64(b)/32, maxQueueBytes) }

// Prefetch is for the fetched messages that librdkafka holds.
func (b Budget) Prefetch() int64 { return min(int64(b)/8, maxQueueBytes) }

// Store is for the local store's memtables and block cache.
func (b Budget) Store() int64 { return min(int64(b)/8, maxStoreBytes) }

// Producer is for unacknowledged writes.
func (b Budget) Producer() int64 { return min(int64(b)/8, maxQueueBytes) }

// ViewStore is for the store of a view, which has no other cache and no producer. A full
// store takes up to a third more, since the blocks that make way for a memtable leave holes in the C heap.
func (b Budget) ViewStore() int64 { return min(int64(b)/2, maxStoreBytes) }
