package processor

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// When an input grows, keys come to partitions that do not have their state. Where keys are checked against the
// declared partitioner, the first of them stops the task. An input that may have any partitioner is guarded instead:
// a batch with a key that may be such a one waits until the partition count has been read after the batch was fetched.

const (
	// sampledKeys is how many different keys must fit a partitioner for it to be trusted. By chance one in 2³² would.
	sampledKeys = 32

	// countInterval is the least time between two readings of the counts.
	countInterval = 5 * time.Millisecond

	// metadataLag is how far the broker that we ask may be behind the one that a producer has asked.
	metadataLag = time.Second
)

// A source is a feed, guarded or not.
type source interface {
	Take() (batch record.Batch, ok bool, err error)
	Drained() bool
}

// guard returns the source of one of the worker's inputs.
func (w *worker) guard(input int, feed *kafka.Feed) source {
	in, partitions := w.inputs[input], w.session.topics.described[w.partition.Topic].Partitions
	if w.task.Nodes[0].Table == nil || in.CheckKeys || in.Rekeyed || in.BacklogOf != "" || partitions == 1 {
		return feed
	}
	return &guardedFeed{Feed: feed, counts: &w.session.counts, wake: w.data, keys: newKnownKeys(w.partition.Number, partitions)}
}

type guardedFeed struct {
	*kafka.Feed
	counts *countReader
	wake   wait.Signal
	keys   knownKeys

	held    record.Batch // taken from the feed, and not yet passed on
	cleared int64        // what lies below this offset was fetched before readAt
	readAt  time.Time    // the held batch waits for a reading of the counts that has begun after this
}

func (g *guardedFeed) Take() (batch record.Batch, ok bool, err error) {
	if g.held.Records == nil {
		if batch, ok, err = g.Feed.Take(); g.keys.belong(batch.Records) {
			return batch, ok, err
		}
		g.held = batch
		if batch.Next > g.cleared {
			g.cleared, _ = g.Position() // so that one reading does for all that is queued
			g.readAt = time.Now()
		}
		if g.keys.trusted() { // the first key that does not fit is most likely one that has moved
			g.readAt = time.Now().Add(metadataLag)
		}
	}
	if !g.counts.readSince(g.readAt, g.wake) {
		return record.Batch{}, false, nil
	}
	batch, g.held = g.held, record.Batch{}
	g.keys.learn(batch.Records)
	return batch, true, nil
}

func (g *guardedFeed) Drained() bool { return g.held.Records == nil && g.Feed.Drained() }

// knownKeys tells which keys have always come to one partition, from those that came while the count was known.
type knownKeys struct {
	partition, partitions int32

	seed    maphash.Seed
	sample  map[uint64]bool      // the hashes of the first keys
	fitting []record.Partitioner // those that explain all keys so far
}

func newKnownKeys(partition, partitions int32) knownKeys {
	return knownKeys{partition, partitions, maphash.MakeSeed(), map[uint64]bool{}, record.Partitioners()}
}

func (k *knownKeys) trusted() bool { return len(k.sample) == sampledKeys && len(k.fitting) > 0 }

// belong reports whether all keys are known to have their state here, if they have any.
func (k *knownKeys) belong(records []record.Record) bool {
	trusted := k.trusted()
	for i := range records {
		r := &records[i]
		known := trusted && k.fitting[0].Allows(r.Key, k.partition, k.partitions) || !trusted && k.sample[maphash.Bytes(k.seed, r.Key)]
		if !known && hasState(r) {
			return false
		}
	}
	return true
}

func (k *knownKeys) learn(records []record.Record) {
	for i := 0; i < len(records) && (len(k.fitting) > 0 || len(k.sample) < sampledKeys); i++ {
		r := &records[i]
		if !hasState(r) {
			continue
		}
		k.fitting = slices.DeleteFunc(k.fitting, func(p record.Partitioner) bool { return !p.Allows(r.Key, k.partition, k.partitions) })
		if len(k.sample) < sampledKeys {
			k.sample[maphash.Bytes(k.seed, r.Key)] = true
		}
	}
}

// hasState is false for a null key, and for the records that another group's table keeps for itself.
func hasState(r *record.Record) bool { return r.Key != nil && record.AsInput(r) != nil }

// A countReader reads the partition counts on demand, once for all who wait.
type countReader struct {
	wanted wait.Signal

	mu      sync.Mutex
	began   time.Time // the latest reading that has found no growth
	waiting map[wait.Signal]bool
}

// readSince reports whether a reading that began after the given time has found no growth. If not, the next one notifies wake.
func (c *countReader) readSince(since time.Time, wake wait.Signal) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.After(since) {
		return true
	}
	if c.waiting == nil {
		c.waiting = map[wait.Signal]bool{}
	}
	c.waiting[wake] = true
	c.wanted.Notify()
	return false
}

func (c *countReader) foundNoGrowth(began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began = began
	for wake := range c.waiting {
		wake.Notify()
	}
	clear(c.waiting)
}

// readCounts serves the guarded feeds, and stops the session when a topic has grown.
func (s *session) readCounts(ctx context.Context) error {
	outage := backoff.New(s.cfg)
	for wait.Sleep(ctx, countInterval) == nil {
		select {
		case <-s.counts.wanted:
		case <-ctx.Done():
			return nil
		}
		began := time.Now()
		if err := outage.Retry(ctx, record.IsTransient, func() error { return s.checkCounts(ctx) }); err != nil {
			return err
		}
		outage.Over()
		s.counts.foundNoGrowth(began)
	}
	return nil
}
