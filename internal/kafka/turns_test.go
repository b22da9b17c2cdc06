package kafka

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

const (
	backlogPartitions = 4
	backlogValueBytes = 8 << 10
	leadRecords       = maxLeadBytes / backlogValueBytes
	backlogRecords    = 8 * leadRecords // in each partition
)

// A backlog is the feeds of a topic's partitions. The test's goroutine fills and reads them by turns, so it can look at any field.
type backlog struct {
	*Fetcher
	t     *testing.T
	all   []*Feed
	taken map[*Feed]int64 // how many records, for the feeds that are read

	maxLead int64 // in records, among those
}

func openBacklog(t *testing.T, c *kafkatest.Cluster, topic string) *backlog {
	cfg := quietConfig(t, c)
	cfg.Memory = config.DefaultBudget
	f, err := NewFetcher(cfg, "group", backlogPartitions)
	kafkatest.Must(t, err)
	t.Cleanup(func() {
		f.lookups.Wait()
		f.Close()
	})
	b := &backlog{Fetcher: f, t: t, taken: map[*Feed]int64{}}
	for number := range int32(backlogPartitions) {
		feed := f.Open(Partition{topic, number}, 0, func() {})
		b.all, b.taken[feed] = append(b.all, feed), 0
	}
	kafkatest.Must(t, f.reassign())
	return b
}

func (b *backlog) readUntil(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting until %s, with %v records taken", what, b.counts())
		}
		kafkatest.Must(b.t, b.follow(b.t.Context(), b.handle.Fetch(b.pollTimeout(), b.batchBytes)))
		for feed := range b.taken {
			b.take(feed)
		}
		b.maxLead = max(b.maxLead, slices.Max(b.counts())-slices.Min(b.counts()))
	}
}

// take holds a feed to giving each record once and in order.
func (b *backlog) take(feed *Feed) {
	for {
		batch, ok, err := feed.Take()
		if kafkatest.Must(b.t, err); !ok {
			return
		}
		for _, r := range batch.Records {
			if r.Offset != b.taken[feed] {
				b.t.Fatalf("partition %d gives offset %d, where %d is next", feed.partition.Number, r.Offset, b.taken[feed])
			}
			b.taken[feed]++
		}
	}
}

func (b *backlog) counts() (counts []int64) {
	for _, feed := range b.all {
		if count, read := b.taken[feed]; read {
			counts = append(counts, count)
		}
	}
	return counts
}

func (b *backlog) readAll() {
	b.t.Helper()
	b.readUntil("all is read", func() bool { return slices.Min(b.counts()) == backlogRecords })
}

// readUntilOneIsStopped gives a feed a lead, since a slow reader's feeds may stay level by themselves.
func (b *backlog) readUntilOneIsStopped() *Feed {
	b.t.Helper()
	b.all[0].turn.served = 4 * maxLeadBytes
	stopped := func(feed *Feed) bool { return feed.turn.stopped }
	b.readUntil("a feed is stopped", func() bool { return slices.ContainsFunc(b.all, stopped) })
	return b.all[slices.IndexFunc(b.all, stopped)]
}

func TestPartitionsWithABacklogTakeTurns(t *testing.T) {
	c := kafkatest.NewFake(t)
	topic, value := c.Create("backlog", backlogPartitions), make([]byte, backlogValueBytes)
	producer := c.Client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing())
	for n := range backlogPartitions * backlogRecords {
		producer.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: int32(n % backlogPartitions), Value: value}, nil) // readAll misses what is lost
	}
	kafkatest.Must(t, producer.Flush(t.Context()))

	t.Run("none gets far ahead", func(t *testing.T) {
		b := openBacklog(t, c, topic)
		b.readAll()
		if t.Logf("the greatest lead is %d of %d records", b.maxLead, backlogRecords); b.maxLead > 4*leadRecords {
			t.Error("that is too much, since a feed is stopped at three leads at the latest")
		}
	})
	t.Run("one whose reader takes nothing holds up no other", func(t *testing.T) {
		b := openBacklog(t, c, topic)
		idle := b.all[0]
		delete(b.taken, idle)
		b.readAll()
		if next, paused := idle.Position(); !paused || next == backlogRecords {
			t.Fatalf("the feed is at offset %d, and paused is %t", next, paused)
		}
		b.taken[idle] = 0
		b.readAll()
	})
	t.Run("one that is closed while it is stopped holds up no other", func(t *testing.T) {
		b := openBacklog(t, c, topic)
		closed := b.readUntilOneIsStopped()
		closed.Close()
		delete(b.taken, closed)
		b.readAll()
		if closed.assigned {
			t.Error("the closed feed is fetched again")
		}
	})
	t.Run("one that is stopped goes on when the others are closed", func(t *testing.T) {
		b := openBacklog(t, c, topic)
		stopped := b.readUntilOneIsStopped()
		for _, feed := range b.all {
			if feed != stopped {
				feed.Close()
				delete(b.taken, feed)
			}
		}
		b.readAll()
	})
	t.Run("one behind an open transaction holds up no other, though live records keep coming", func(t *testing.T) {
		open, live := c.Create("open", 1), c.Create("live", 1)
		transactor := c.Client(kgo.TransactionalID(c.Name("open")), kgo.TransactionTimeout(5*time.Minute))
		kafkatest.Must(t, transactor.BeginTransaction())
		kafkatest.Must(t, transactor.ProduceSync(t.Context(), kafkatest.Record(open, 0, "k", "1"), kafkatest.Record(open, 0, "k", "2")).FirstErr())
		ctx, stop := context.WithCancel(t.Context())
		var sending sync.WaitGroup
		defer sending.Wait()
		defer stop()
		sender := c.Client(kgo.ProducerLinger(0))
		sending.Go(func() {
			for sender.ProduceSync(ctx, kafkatest.Record(live, 0, "k", "v")).FirstErr() == nil {
				time.Sleep(time.Millisecond)
			}
		})
		b := openBacklog(t, c, topic)
		stuck, trickle := b.Open(Partition{open, 0}, 0, func() {}), b.Open(Partition{live, 0}, 0, func() {})
		b.readAll()
		if stuck.next > 0 || trickle.next == 0 || stuck.turn.excusedUntil.IsZero() {
			t.Errorf("the two feeds are at %d and %d, and the first is excused until %s", stuck.next, trickle.next, stuck.turn.excusedUntil)
		}
	})
	t.Run("one that is caught up with within a poll skips nothing", func(t *testing.T) {
		b := openBacklog(t, c, topic)
		first, second := b.all[0], b.all[1]
		run := func(feed *Feed, offset, bytes int64) rdkafka.Run {
			return rdkafka.Run{Topic: topic, Partition: feed.partition.Number, Records: []record.Record{{Offset: offset}}, Bytes: bytes}
		}
		// The first run takes its feed too far ahead of the second feed, whose run then catches up.
		const step = maxLeadBytes / 4
		first.turn.served = 3*maxLeadBytes + step - 1
		for _, feed := range b.all[2:] {
			feed.turn.served = first.turn.served
		}
		runs := []rdkafka.Run{run(first, 0, 1), run(first, 1, 1), run(second, 0, 3*maxLeadBytes), run(first, 2, 1)}
		b.budgetBytes *= 8 // so that nothing is paused
		kafkatest.Must(t, b.follow(t.Context(), rdkafka.Fetched{Runs: runs}))
		b.take(first)
		if lead := first.turn.served - b.turns.floor; b.taken[first] != 3 || lead > maxLeadBytes/2 {
			t.Fatalf("the feed has given %d records, and leads by %d bytes", b.taken[first], lead)
		}
	})
}
