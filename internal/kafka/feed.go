package kafka

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// A Feed is the queue of one partition's fetched records, for one reader.
type Feed struct {
	fetcher   *Fetcher
	partition Partition
	wake      func()

	bytes atomic.Int64
	slow  atomic.Bool // it was paused, and has not run dry since

	expected atomic.Int64 // where the log is known to reach

	mu           sync.Mutex
	queue        []queuedBatch
	atEnd        bool  // the last thing fetched was the partition's end
	resumeBytes  int64 // while paused, the level at which fetching resumes
	paused       bool
	closed       bool
	err          error
	unreadable   error     // of the record that follows the queue
	awaitedEnd   int64     // the first end beyond next that it was told of, since it was last given something
	awaitedSince time.Time // zero if there is none

	// Written by the fetcher's goroutine alone.
	next      int64
	assigned  bool
	verified  bool // no fetch has failed since its topic was verified
	postponed bool // its topic could not be verified
	turn      turn
}

type queuedBatch struct {
	record.Batch
	bytes int64
}

// Open starts to read a partition at an offset, in place of any earlier feed of
// it. wake is called when there is something to take, and must not block.
func (f *Fetcher) Open(p Partition, offset int64, wake func()) *Feed {
	feed := &Feed{fetcher: f, partition: p, wake: wake, next: offset}
	f.notify(feed)
	return feed
}

// Read passes a partition's batches to visit, from one offset until it has reached another.
func (f *Fetcher) Read(ctx context.Context, p Partition, from, to int64, visit func(record.Batch) error) error {
	if from >= to {
		return nil
	}
	return f.Begin(p, from, to).Read(ctx, visit)
}

// A Stretch is some offsets of a partition, which are being fetched. It must be read or closed.
type Stretch struct {
	Partition Partition
	From, To  int64

	feed  *Feed
	ready wait.Signal
}

// Begin starts to fetch what is to be read later.
func (f *Fetcher) Begin(p Partition, from, to int64) *Stretch {
	s := &Stretch{Partition: p, From: from, To: to, ready: wait.NewSignal()}
	s.feed = f.Open(p, from, s.ready.Notify)
	if to != math.MaxInt64 { // which stands for no end
		s.feed.Expect(to)
	}
	return s
}

// Close stops the fetching.
func (s *Stretch) Close() { s.feed.Close() }

// Read passes the batches to visit, and closes the stretch.
func (s *Stretch) Read(ctx context.Context, visit func(record.Batch) error) error {
	defer s.Close()
	for feed, from := s.feed, s.From; from < s.To; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		leave := func() {}
		if feed.nextBytes() > 2*maxBatchBytes { // a large message, which stays within the fetcher's budget meanwhile
			leave = feed.fetcher.largeReads.enter(ctx)
		}
		batch, ok, err := feed.Take()
		if ok {
			from, err = batch.Next, visit(batch)
		}
		leave()
		if !ok && err == nil {
			select {
			case <-s.ready:
			case <-ctx.Done():
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Take returns the next batch, if there is one. A batch without records only
// moves the position on.
func (d *Feed) Take() (batch record.Batch, ok bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil || len(d.queue) == 0 {
		if !d.paused {
			d.slow.Store(false)
		}
		return record.Batch{}, false, cmp.Or(d.err, d.unreadable)
	}
	first := d.queue[0]
	d.queue[0], d.queue = queuedBatch{}, d.queue[1:]
	d.release(first.bytes)
	return first.Batch, true, nil
}

func (d *Feed) nextBytes() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.queue) == 0 {
		return 0
	}
	return d.queue[0].bytes
}

func (d *Feed) release(bytes int64) {
	d.fetcher.heldBytes.Add(-bytes)
	if d.bytes.Add(-bytes) <= d.resumeBytes && d.paused {
		d.paused = false
		d.fetcher.notify(d)
	}
	d.fetcher.taken.Notify()
}

// Drained reports whether the reader has taken all that the brokers were last
// known to have. An empty queue alone may only mean that the fetcher is behind.
func (d *Feed) Drained() bool {
	d.mu.Lock()
	empty, atEnd, next := len(d.queue) == 0, d.atEnd, d.next
	d.mu.Unlock()
	if !empty || atEnd {
		return empty
	}
	var end int64
	err := d.fetcher.use(func() (err error) {
		_, end, err = d.fetcher.handle.Watermarks(d.partition.Topic, d.partition.Number)
		return err
	})
	return err == nil && end >= 0 && next >= end-1 // the last offset may be a transaction marker
}

// Position returns the offset after all that has been fetched, and whether fetching waits for the reader.
func (d *Feed) Position() (next int64, paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.next, d.paused
}

// Expect says where the log ends. A feed whose fetches get no answer cannot know that it is behind.
func (d *Feed) Expect(end int64) {
	d.expected.Store(end)
	d.mu.Lock()
	defer d.mu.Unlock()
	if end > d.next && !d.paused && d.awaitedSince.IsZero() {
		d.awaitedEnd, d.awaitedSince = end, time.Now()
	}
}

// Close drops what is queued and stops fetching.
func (d *Feed) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed, d.queue = true, nil
	d.release(d.bytes.Load())
	d.fetcher.notify(d)
}

func (d *Feed) push(batch record.Batch, bytes int64, atEnd bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	if last := len(d.queue) - 1; atEnd && last >= 0 {
		d.queue[last].Next = batch.Next
	} else {
		d.queue = append(d.queue, queuedBatch{batch, bytes})
	}
	d.next, d.atEnd, d.awaitedSince = batch.Next, atEnd, time.Time{}
	d.bytes.Add(bytes)
	d.fetcher.heldBytes.Add(bytes)
	d.wake()
}

func (d *Feed) fail(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.err = err
	d.wake()
}

func (d *Feed) failAfterQueue(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unreadable = err
	d.wake()
}

// full lets any feed use the first half of the budget. The second half is
// shared out evenly, so one slow reader cannot take it all.
func (d *Feed) full() bool {
	half := d.fetcher.budgetBytes / 2
	return d.fetcher.heldBytes.Load() > half && d.bytes.Load() > half/int64(max(len(*d.fetcher.openFeeds.Load()), 1))
}

func (d *Feed) pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.slow.Store(true)
	d.paused, d.resumeBytes, d.awaitedSince = true, d.bytes.Load()/2, time.Time{}
	d.release(0) // the reader may have emptied the queue meanwhile
}

func (d *Feed) state() (closed, paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed, d.paused
}
