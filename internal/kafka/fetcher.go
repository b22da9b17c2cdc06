package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

const (
	maxBatchRecords = 256
	maxBatchBytes   = 64 << 10

	// idlePoll is how long a new feed may wait to be noticed; Poll cannot be woken.
	idlePoll = 20 * time.Millisecond

	// patience is how long a full feed may hold up one that has run dry.
	patience = 10 * time.Millisecond

	// prefetchedMessageBytes is about what librdkafka holds for a message, beside its bytes.
	prefetchedMessageBytes = 384
)

// A Fetcher reads any number of partitions, each into its own [Feed], in a
// bounded amount of memory. It belongs to no group.
type Fetcher struct {
	client
	handle *ck.Consumer
	cfg    config.Config
	group  string

	// These two may be set before Run. Verify returns an error unless a topic is still the one
	// that its feeds were opened on. OnStalled is told of a stall that has reached the outage deadline.
	Verify    func(ctx context.Context, topic string) error
	OnStalled func(error)

	openFeeds atomic.Pointer[[]*Feed] // the values of feeds
	stall     atomic.Pointer[error]

	budgetBytes int64
	heldBytes   atomic.Int64 // by all feeds
	taken       wait.Signal  // a reader has made room

	mu      sync.Mutex
	changed []*Feed // opened, closed or ready to resume, in that order
	attend  atomic.Bool

	// Only Run's goroutine touches the rest, and only it assigns partitions:
	// a message polled before an unassign could otherwise reach the next feed.
	feeds   map[Partition]*Feed
	topics  map[string]bool // that have been assigned
	lookups sync.WaitGroup
	run     *Feed // the feed that batch is for
	batch   record.Batch
	bytes   int64

	sampledAt time.Time // when failed fetches were last looked for
	refetchAt time.Time // zero unless feeds are postponed
	lastError error     // that may pass

	// batchBytes shrinks as feeds are added, since each may hold a batch beyond
	// its share, and its reader another.
	batchBytes int64
}

// NewFetcher returns a fetcher with no feeds. librdkafka insists on a group,
// which is never joined.
func NewFetcher(cfg config.Config, group string) (*Fetcher, error) {
	prefetch := int(cfg.Memory.Prefetch())
	f := &Fetcher{cfg: cfg, group: group, budgetBytes: cfg.Memory.Inboxes(), taken: wait.NewSignal(), feeds: map[Partition]*Feed{}, topics: map[string]bool{}}
	f.openFeeds.Store(new([]*Feed))
	var err error
	f.handle, err = open(&f.client, cfg, fetcher, ck.ConfigMap{
		"group.id":                 group,
		"enable.auto.commit":       false,
		"enable.auto.offset.store": false,
		"auto.offset.reset":        "error",
		"isolation.level":          "read_committed",
		"enable.partition.eof":     true,
		"check.crcs":               true,
		// The default of a second would cost four fifths of the throughput.
		"fetch.queue.backoff.ms": 2,
		// A new feed waits for the fetch that is in flight.
		"fetch.wait.max.ms":      100,
		"fetch.error.backoff.ms": int(errorBackoff.Milliseconds()),
		// The limits are checked between fetches, so half is left for the one in flight.
		"queued.min.messages":        prefetch / 4 / prefetchedMessageBytes,
		"queued.max.messages.kbytes": prefetch / 4 >> 10,
		"fetch.max.bytes":            prefetch / 16,
		"message.max.bytes":          1000, // only a floor for fetch.max.bytes
	}, ck.NewConsumer)
	return f, err
}

// Run fills the feeds until ctx ends or reading fails for good.
func (f *Fetcher) Run(ctx context.Context) error {
	return f.use(func() error {
		var watching sync.WaitGroup
		defer watching.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		watching.Go(func() { f.watchStalls(ctx) })
		return f.poll(ctx)
	})
}

func (f *Fetcher) poll(ctx context.Context) error {
	defer f.lookups.Wait()
	timeout := 0
	for err := error(nil); ; {
		switch e := f.handle.Poll(timeout).(type) {
		case *ck.Message:
			timeout = 0
			if err = f.add(ctx, e); err == nil && len(f.batch.Records) > 0 {
				continue
			}
		case nil:
			timeout, err = int(idlePoll.Milliseconds()), f.flush(ctx)
		case ck.PartitionEOF:
			err = f.reachedEnd(ctx, Partition{*e.Topic, e.Partition}, int64(e.Offset))
		case ck.Error:
			err = f.failed(e)
		}
		f.noteFailedFetches()
		if err == nil {
			err = f.refetch()
		}
		if err == nil && f.attend.Load() {
			err = f.reassign(ctx)
		}
		if err != nil {
			return fmt.Errorf("fetch: %w", err)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// add is the hot path of the hottest goroutine. Messages come in runs of one partition.
func (f *Fetcher) add(ctx context.Context, m *ck.Message) error {
	at := &m.TopicPartition
	if at.Error != nil {
		return fmt.Errorf("topic %s partition %d offset %d: %w", *at.Topic, at.Partition, at.Offset, at.Error)
	}
	if f.run == nil || f.run.partition.Number != at.Partition || f.run.partition.Topic != *at.Topic {
		if err := f.flush(ctx); err != nil {
			return err
		}
		if f.run = f.feeds[Partition{*at.Topic, at.Partition}]; f.run == nil || !f.run.assigned {
			f.run = nil
			return nil
		}
	}
	r := record.Record{Key: m.Key, Value: m.Value, Offset: int64(at.Offset), Timestamp: m.Timestamp}
	if len(m.Headers) > 0 {
		r.Headers = make([]record.Header, len(m.Headers))
		for i, h := range m.Headers {
			r.Headers[i] = record.Header(h)
		}
	}
	if f.batch.Records == nil {
		f.batch.Records = make([]record.Record, 0, f.run.usualRecords)
	}
	f.batch.Records, f.batch.Next = append(f.batch.Records, r), r.Offset+1
	if f.bytes += int64(r.Size()); len(f.batch.Records) == maxBatchRecords || f.bytes >= f.batchBytes {
		return f.flush(ctx)
	}
	return nil
}

func (f *Fetcher) flush(ctx context.Context) error {
	feed, batch, bytes := f.run, f.batch, f.bytes
	f.run, f.batch, f.bytes = nil, record.Batch{}, 0
	if feed == nil {
		return nil
	}
	if err := f.verify(ctx, feed); err != nil || !feed.verified {
		return err
	}
	feed.usualRecords = min(2*len(batch.Records), maxBatchRecords)
	spare := cap(batch.Records) - len(batch.Records)
	feed.push(batch, bytes+int64(spare*recordBytes), false)
	return f.throttle(feed)
}

func (f *Fetcher) reachedEnd(ctx context.Context, p Partition, end int64) error {
	err := f.flush(ctx)
	if feed := f.feeds[p]; feed != nil && feed.assigned {
		feed.push(record.Batch{Next: max(end, feed.next)}, 0, true)
	}
	return err
}

func (f *Fetcher) failed(e ck.Error) error {
	if e.Code() == ck.ErrAutoOffsetReset {
		for _, feed := range f.feeds {
			feed.fail(fmt.Errorf("%w: %w", record.ErrOutOfRange, e))
		}
		return nil
	}
	// A view may have no right to the group that librdkafka insists on, and needs none.
	if e.Code() != ck.ErrGroupAuthorizationFailed {
		if !record.IsTransient(classify(e)) {
			return f.withFailedPartitions(e)
		}
		f.lastError = e
	}
	f.log.Debug(e.Error())
	return nil
}

// throttle holds the fetcher back while a feed is full. Pausing the feed would
// throw away its prefetched messages, so that is done only when the wait would
// starve another.
func (f *Fetcher) throttle(feed *Feed) error {
	for since := time.Now(); feed.full(); {
		if waited := time.Since(since); waited > 10*patience && f.attend.Load() || waited > time.Second ||
			(waited >= patience || feed.slow.Load()) && f.starving(feed) {
			feed.pause()
			return f.fetch(feed, false)
		}
		f.noteFailedFetches()
		select {
		case <-f.taken:
		case <-time.After(patience):
		}
	}
	return nil
}

func (f *Fetcher) starving(except *Feed) bool {
	for _, feed := range f.feeds {
		if feed != except && feed.bytes.Load() == 0 {
			return true
		}
	}
	return false
}

func (f *Fetcher) notify(feed *Feed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed = append(f.changed, feed)
	f.attend.Store(true)
}

func (f *Fetcher) reassign(ctx context.Context) error {
	err := f.flush(ctx)
	f.mu.Lock()
	changed := f.changed
	f.changed = nil
	f.attend.Store(false)
	f.mu.Unlock()
	for _, feed := range changed {
		closed, paused := feed.state()
		current := f.feeds[feed.partition]
		if current != nil && (current == feed) == closed { // it has closed, or is replaced
			err = errors.Join(err, f.fetch(current, false))
			delete(f.feeds, feed.partition)
		}
		if !closed {
			f.feeds[feed.partition] = feed
			err = errors.Join(err, f.fetch(feed, !paused))
		}
	}
	f.openFeeds.Store(new(slices.Collect(maps.Values(f.feeds))))
	f.batchBytes = min(maxBatchBytes, f.budgetBytes/8/int64(len(f.feeds)+1))
	return err
}

// fetch starts or stops a feed. It unassigns instead of pausing, since a pause
// outlives the assignment.
func (f *Fetcher) fetch(feed *Feed, on bool) error {
	if feed.assigned == on {
		return nil
	}
	feed.assigned = on
	at := []ck.TopicPartition{{Topic: &feed.partition.Topic, Partition: feed.partition.Number, Offset: ck.Offset(feed.next)}}
	if topic := feed.partition.Topic; !f.topics[topic] {
		// librdkafka would look for a new topic's leaders only at its next scan, up to a second later.
		f.topics[topic] = true
		f.lookups.Go(func() { _, _ = f.handle.GetMetadata(&topic, false, 500) }) // the scan makes up for a failure
	}
	if on {
		return f.handle.IncrementalAssign(at)
	}
	return f.handle.IncrementalUnassign(at)
}

// HeldBytes returns the memory of the messages that wait in feeds.
func (f *Fetcher) HeldBytes() int64 { return f.heldBytes.Load() }

// Close waits for Run to return.
func (f *Fetcher) Close() {
	f.close(func() {
		if err := f.handle.Close(); err != nil {
			f.log.Debug(err.Error())
		}
	})
}
