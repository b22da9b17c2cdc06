package storage

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/goka/goka/internal/wait"
)

const (
	// The depths of level 0 at which writes wait for compaction. Each sublevel slows every read.
	sublevelsWhileRead, sublevelsInBulk = 8, 24
	heldSublevels                       = 16 // below which compaction may wait for writes
	holdTime                            = 3 * time.Second
)

// A compactor lets pebble run one compaction at a time, and none during a bulk
// load that nobody reads. Merging all of its files once is much less work than
// merging each few as they come.
type compactor struct {
	db        pebble.DBForCompaction
	read      atomic.Bool  // since the latest ingest
	heldUntil atomic.Int64 // in Unix nanoseconds
	running   atomic.Bool
	limit     int32 // guarded by the store's room

	wake     wait.Signal
	stop     chan struct{}
	granting sync.WaitGroup
}

func newCompactor() *compactor { return &compactor{wake: wait.NewSignal(), stop: make(chan struct{})} }

func (c *compactor) noteRead() {
	if !c.read.Load() {
		c.read.Store(true)
	}
}

func (c *compactor) noteIngest(sublevels int32) {
	c.heldUntil.Store(0)
	if !c.read.Swap(false) && sublevels < heldSublevels {
		c.heldUntil.Store(time.Now().Add(holdTime).UnixNano())
	}
}

// tooDeep reports whether writes must wait. After a bulk load the limit comes down
// only as the depth does, or the next write would wait for all of its merging.
func (c *compactor) tooDeep(sublevels int32) bool {
	c.limit = max(min(c.limit, sublevels+4), sublevelsWhileRead)
	if !c.read.Load() {
		c.limit = sublevelsInBulk
	}
	return sublevels >= c.limit
}

// hurry lets a compaction that is held start at once. It reports whether one runs or is about to.
func (c *compactor) hurry() (busy bool) {
	c.heldUntil.Store(0)
	waiting, _ := c.db.GetWaitingCompaction()
	if waiting {
		c.wake.Notify()
	}
	return waiting || c.running.Load()
}

func (c *compactor) acquire() bool {
	return (c.read.Load() || time.Now().UnixNano() > c.heldUntil.Load()) && c.running.CompareAndSwap(false, true)
}

// grant starts the compactions that were refused when pebble asked.
func (c *compactor) grant() {
	const interval = 250 * time.Millisecond
	for {
		select {
		case <-c.stop:
			return
		case <-c.wake:
		case <-time.After(interval - time.Duration(time.Now().UnixNano())%interval): // so that all stores wake the process together
		}
		if !c.acquire() {
			continue
		}
		if waiting, _ := c.db.GetWaitingCompaction(); !waiting || !c.db.Schedule(c) {
			c.running.Store(false)
		}
	}
}

// The rest implements [pebble.CompactionScheduler] and [pebble.CompactionGrantHandle].

func (c *compactor) Register(_ int, db pebble.DBForCompaction) { c.db = db }

func (c *compactor) Unregister() {
	close(c.stop)
	c.granting.Wait()
}

func (c *compactor) TrySchedule() (bool, pebble.CompactionGrantHandle) { return c.acquire(), c }

func (c *compactor) Done() {
	c.running.Store(false)
	c.wake.Notify()
}

func (*compactor) UpdateGetAllowedWithoutPermission()                {}
func (*compactor) Started()                                          {}
func (*compactor) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*compactor) CumulativeStats(pebble.CompactionGrantHandleStats) {}
