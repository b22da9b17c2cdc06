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
	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

const (
	maxBatchBytes = 64 << 10

	// idlePoll lets failed fetches be noticed in time.
	idlePoll = errorBackoff * 2 / 5

	// The most that one answer has of a partition is its share of the budget, within these bounds.
	minPartitionFetchBytes, maxPartitionFetchBytes = 32 << 10, 1 << 20

	// prefetchedMessageBytes is about what librdkafka holds for a message, beside its bytes.
	prefetchedMessageBytes = 384
)

// A Fetcher reads any number of partitions, each into its own [Feed], in a
// bounded amount of memory. It belongs to no group.
type Fetcher struct {
	client
	handle *rdkafka.Consumer
	cfg    config.Config
	group  string

	// These may be set before Run. Verify returns an error unless a topic is still the one
	// that its feeds were opened on. OnStalled is told of a stall that has reached the outage deadline.
	Verify    func(ctx context.Context, topic string) error
	OnStalled func(error)
	// SpareBytes returns how much of the budget that is meant for others they do not need.
	SpareBytes func() int64

	openFeeds atomic.Pointer[[]*Feed] // the values of feeds
	stall     atomic.Pointer[error]

	budgetBytes int64
	heldBytes   atomic.Int64 // by all feeds
	largeReads  gate
	taken       wait.Signal // a reader has made room

	mu      sync.Mutex
	changed []*Feed // opened, closed or ready to resume, in that order
	attend  atomic.Bool

	// Only Run's goroutine touches the rest, and only it assigns partitions:
	// a message polled before an unassign could otherwise reach the next feed.
	feeds      map[Partition]*Feed
	topics     map[string]bool // that have been assigned
	lookups    sync.WaitGroup
	slowAt     time.Time // when a full feed's reader was last seen to take nothing
	stuckBytes int64     // what the feeds held when their readers last took nothing for long
	turns      turns
	pausing    []*Feed // paused, but still assigned

	sampledAt time.Time // when failed fetches were last looked for
	passedAt  time.Time // when records last came
	refetchAt time.Time // zero unless feeds are postponed
	lastError error     // that may pass

	// batchBytes shrinks as feeds are added, since each may hold a batch beyond
	// its share, and its reader another.
	batchBytes int64
}

// NewFetcher returns a fetcher with no feeds. librdkafka insists on a group,
// which is never joined. partitions is how many it may come to read at once, or zero if none of its readers is slow.
func NewFetcher(cfg config.Config, group string, partitions int) (*Fetcher, error) {
	prefetch := int(cfg.Memory.Prefetch())
	f := &Fetcher{cfg: cfg, group: group, budgetBytes: cfg.Memory.Feeds(), taken: wait.NewSignal(), feeds: map[Partition]*Feed{}, topics: map[string]bool{}}
	f.openFeeds.Store(new([]*Feed))
	f.batchBytes, f.largeReads = maxBatchBytes, newGate(8, time.Second)
	partitionBytes := min(max(f.budgetBytes/2/int64(max(partitions, 1)), minPartitionFetchBytes), maxPartitionFetchBytes)
	var err error
	f.handle, err = open(&f.client, cfg, fetcher, properties{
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
		"queued.min.messages": prefetch / 4 / prefetchedMessageBytes,
		// A full answer holds the next fetch back, so that a pause can come before it. One large batch does not, or the two would never overlap.
		"queued.max.messages.kbytes": prefetch / 16 / 4 * 3 >> 10,
		"fetch.max.bytes":            prefetch / 16,
		"max.partition.fetch.bytes":  partitionBytes,
		"message.max.bytes":          1000, // only a floor for fetch.max.bytes
	}, rdkafka.NewConsumer)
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
	defer context.AfterFunc(ctx, f.handle.Wake)()
	for ctx.Err() == nil {
		if err := f.follow(ctx, f.handle.Fetch(f.pollTimeout(), f.batchBytes)); err != nil {
			return fmt.Errorf("fetch: %w", err)
		}
	}
	return nil
}

// follow does all that comes after one poll.
func (f *Fetcher) follow(ctx context.Context, fetched rdkafka.Fetched) error {
	err := f.distribute(ctx, fetched)
	f.noteFailedFetches()
	if err == nil {
		err = f.attendToTurns(fetched.Drained)
	}
	if err == nil {
		err = f.refetch()
	}
	if err == nil && f.attend.Load() {
		err = f.reassign()
	}
	return err
}

// distribute never assigns a partition, so a run cannot reach a later feed than the one that it was fetched for.
func (f *Fetcher) distribute(ctx context.Context, fetched rdkafka.Fetched) error {
	for _, run := range fetched.Runs {
		feed := f.feeds[Partition{run.Topic, run.Partition}]
		if feed == nil || !feed.assigned {
			continue
		}
		err := f.verify(ctx, feed)
		if err == nil && feed.verified {
			err = f.pass(feed, run)
		}
		if err != nil {
			return err
		}
	}
	switch end := fetched.End; {
	case end != nil:
		if feed := f.feeds[Partition{end.Topic, end.Partition}]; feed != nil && feed.assigned {
			feed.push(record.Batch{Next: max(end.Offset, feed.next)}, 0, true)
		}
	case fetched.Err != nil:
		return f.failed(fetched.Err)
	case fetched.Drained:
		return f.finishPauses()
	}
	return nil
}

func (f *Fetcher) pass(feed *Feed, run rdkafka.Run) error {
	noteRecordBytes(run.Bytes) // a run ends with its first large record
	if n := len(run.Records); n > 0 {
		feed.push(record.Batch{Records: run.Records, Next: run.Records[n-1].Offset + 1}, run.Bytes, false)
	}
	if run.Err != nil {
		feed.failAfterQueue(run.Err)
		return f.fetch(feed, false)
	}
	f.countTurn(feed, run.Bytes)
	return f.throttle(feed)
}

func (f *Fetcher) failed(e error) error {
	if hasCode(e, ck.ErrAutoOffsetReset) {
		for _, feed := range f.feeds {
			feed.fail(fmt.Errorf("%w: %w", record.ErrOutOfRange, e))
		}
		return nil
	}
	// A view may have no right to the group that librdkafka insists on, and needs none.
	if !hasCode(e, ck.ErrGroupAuthorizationFailed) {
		if !record.IsTransient(classify(e)) {
			return f.withFailedPartitions(e)
		}
		f.lastError = e
	}
	f.log.Debug(e.Error())
	return nil
}

func (f *Fetcher) notify(feed *Feed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed = append(f.changed, feed)
	f.attend.Store(true)
	f.handle.Wake()
}

func (f *Fetcher) reassign() error {
	f.mu.Lock()
	changed := f.changed
	f.changed = nil
	f.attend.Store(false)
	f.mu.Unlock()
	var stopping, starting []*Feed
	for _, feed := range changed {
		closed, paused := feed.state()
		current := f.feeds[feed.partition]
		if current != nil && (current == feed) == closed { // it has closed, or is replaced
			stopping = append(stopping, current)
			delete(f.feeds, feed.partition)
		}
		if closed {
			continue
		}
		if current != feed {
			feed.turn.served = f.turns.floor
		}
		if f.feeds[feed.partition] = feed; paused {
			stopping = append(stopping, feed)
		} else {
			starting = append(starting, feed)
		}
	}
	starting = slices.DeleteFunc(starting, func(feed *Feed) bool { return f.feeds[feed.partition] != feed })
	err := errors.Join(f.fetchAll(stopping, false), f.fetchAll(starting, true))
	f.openFeeds.Store(new(slices.Collect(maps.Values(f.feeds))))
	f.batchBytes = min(maxBatchBytes, f.budgetBytes/8/int64(len(f.feeds)+1))
	return err
}

func (f *Fetcher) fetch(feed *Feed, on bool) error { return f.fetchAll([]*Feed{feed}, on) }

// fetchAll starts or stops feeds in one call, since librdkafka goes through all of its partitions
// for each. It unassigns instead of pausing, since a pause outlives the assignment.
func (f *Fetcher) fetchAll(feeds []*Feed, on bool) error {
	var partitions []record.Commit
	for _, feed := range feeds {
		if feed.assigned == on {
			continue
		}
		feed.assigned = on
		partitions = append(partitions, record.Commit{Topic: feed.partition.Topic, Partition: feed.partition.Number, Offset: feed.next})
		if topic := feed.partition.Topic; !f.topics[topic] {
			// librdkafka would look for a new topic's leaders only at its next scan, up to a second later.
			f.topics[topic] = true
			f.lookups.Go(func() { f.handle.Refresh(topic, 500*time.Millisecond) })
		}
	}
	switch {
	case len(partitions) == 0:
		return nil
	case on:
		return f.handle.Start(partitions...)
	default:
		return f.handle.Stop(partitions...)
	}
}

// HeldBytes returns the memory of the messages that wait in feeds.
func (f *Fetcher) HeldBytes() int64 { return f.heldBytes.Load() }

// Close waits for Run to return.
func (f *Fetcher) Close() {
	f.close(func() { f.note(f.handle.Close(func(rdkafka.Event) {})) })
}
