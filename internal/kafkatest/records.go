package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/wait"
)

// Record returns a record for a partition.
func Record(topic string, partition int32, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(value)}
}

// Keyed returns a record for the partition where Java's client would put it.
func Keyed(topic string, partitions int32, key, value string) *kgo.Record {
	r := Record(topic, 0, key, value)
	r.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(r, int(partitions)))
	return r
}

// Produce writes records and waits for them.
func (c *Cluster) Produce(records ...*kgo.Record) {
	c.t.Helper()
	Must(c.t, c.client.ProduceSync(c.t.Context(), records...).FirstErr())
}

// Ends returns the end of each of a topic's partitions.
func (c *Cluster) Ends(topic string) map[int32]int64 {
	c.t.Helper()
	offsets := map[int32]int64{}
	Eventually(c.t, "the offsets of "+topic+" are listed", func() bool {
		clear(offsets)
		listed, err := c.Admin.ListEndOffsets(c.t.Context(), topic)
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return err == nil && listed.Error() == nil
	})
	return offsets
}

// Read returns a topic's committed records, in order within each partition.
func (c *Cluster) Read(topic string) (records []*kgo.Record) {
	c.t.Helper()
	c.Ends(topic) // waits until it exists
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	keep := func(r *kgo.Record) error { records = append(records, r); return nil }
	Must(c.t, ReadAll(ctx, topic, keep, append([]kgo.Opt{kgo.SeedBrokers(c.Brokers...)}, c.options...)...))
	return records
}

// ReadAll visits a topic's committed records up to its present end, with a new client.
func ReadAll(ctx context.Context, topic string, visit func(*kgo.Record) error, options ...kgo.Opt) error {
	client, err := kgo.NewClient(append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())...)
	if err != nil {
		return err
	}
	defer client.Close()
	unread, err := endsOfFilledPartitions(ctx, kadm.NewClient(client), topic)
	if err != nil {
		return fmt.Errorf("list the offsets of topic %s: %w", topic, err)
	}
	client.AddConsumeTopics(topic)
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return fmt.Errorf("read topic %s: %w", topic, context.Cause(ctx))
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				if err := visit(r); err != nil {
					return fmt.Errorf("topic %s partition %d offset %d: %w", topic, r.Partition, r.Offset, err)
				}
			}
			if r.Offset+1 >= unread[r.Partition].Offset {
				delete(unread, r.Partition)
			}
		}
	}
	return nil
}

// endsOfFilledPartitions tries again after an error, since a fault may be moving the leaders.
func endsOfFilledPartitions(ctx context.Context, admin *kadm.Client, topic string) (map[int32]kadm.ListedOffset, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		starts, startsErr := admin.ListStartOffsets(ctx, topic)
		ends, endsErr := admin.ListEndOffsets(ctx, topic)
		err := errors.Join(startsErr, endsErr, starts.Error(), ends.Error())
		if err == nil {
			maps.DeleteFunc(ends[topic], func(p int32, end kadm.ListedOffset) bool { return end.Offset == starts[topic][p].Offset })
			return ends[topic], nil
		}
		if wait.Sleep(ctx, 100*time.Millisecond) != nil {
			return nil, err
		}
	}
}

// Table returns the latest value of each key, as any consumer would see it.
func (c *Cluster) Table(topic string) map[string]string {
	c.t.Helper()
	table := map[string]string{}
	for _, r := range c.Read(topic) {
		table[string(r.Key)] = string(r.Value)
		if r.Value == nil {
			delete(table, string(r.Key))
		}
	}
	return table
}

// Committed returns a group's offset in each partition of a topic that has one.
func (c *Cluster) Committed(group, topic string) map[int32]int64 {
	c.t.Helper()
	offsets := map[int32]int64{}
	Eventually(c.t, "the offsets of "+group+" are fetched", func() bool {
		found, err := c.Admin.FetchOffsets(c.t.Context(), group)
		for p, o := range found[topic] {
			offsets[p] = o.At
		}
		return err == nil && found.Error() == nil || errors.Is(err, kerr.GroupIDNotFound)
	})
	return offsets
}

// Lag returns how many offsets of the topics a group has yet to commit.
func (c *Cluster) Lag(group string, topics ...string) (lag int64) {
	c.t.Helper()
	for _, topic := range topics {
		committed := c.Committed(group, topic)
		for p, end := range c.Ends(topic) {
			lag += end - committed[p]
		}
	}
	return lag
}

// Reset sets a stopped group's offsets, as an operator's tool does.
func (c *Cluster) Reset(group, topic string, offset int64) {
	c.t.Helper()
	targets := c.Ends(topic)
	for p := range targets {
		targets[p] = offset
	}
	c.ResetTo(group, topic, targets)
}

// ResetTo is Reset with an offset for each partition.
func (c *Cluster) ResetTo(group, topic string, targets map[int32]int64) {
	c.t.Helper()
	var offsets kadm.Offsets
	for p, offset := range targets {
		offsets.Add(kadm.Offset{Topic: topic, Partition: p, At: offset, LeaderEpoch: -1})
	}
	Eventually(c.t, "the group is empty and reset", func() bool {
		return c.Admin.CommitAllOffsets(c.t.Context(), group, offsets) == nil
	})
}

// Forget deletes a stopped group with its offsets.
func (c *Cluster) Forget(group string) {
	c.t.Helper()
	Eventually(c.t, "the group is empty and deleted", func() bool {
		result, err := c.Admin.DeleteGroup(c.t.Context(), group)
		return err == nil && result.Err == nil
	})
}

// Truncate deletes a partition's records below an offset.
func (c *Cluster) Truncate(topic string, partition int32, offset int64) {
	c.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: offset})
	results, err := c.Admin.DeleteRecords(c.t.Context(), offsets)
	Must(c.t, err, results.Error())
}

// Load sends numbered records for 97 keys until it is stopped, and returns how many.
func (c *Cluster) Load(topic string, partitions int32) (stop func() int) {
	ctx, cancel := context.WithCancel(c.t.Context())
	client, sent := c.Client(), 0
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil && sent < 1_000_000; time.Sleep(5 * time.Millisecond) {
			records := make([]*kgo.Record, 10)
			for i := range records {
				records[i] = Keyed(topic, partitions, fmt.Sprint("key-", (sent+i)%97), fmt.Sprint(sent+i))
			}
			if client.ProduceSync(c.t.Context(), records...).FirstErr() != nil {
				return // the counts will not match
			}
			sent += len(records)
		}
	})
	return func() int {
		cancel()
		running.Wait()
		return sent
	}
}

// Counts returns, as decimal text, how many records each key has in a topic.
func (c *Cluster) Counts(topic string) map[string]string {
	c.t.Helper()
	counts, text := map[string]int{}, map[string]string{}
	for _, r := range c.Read(topic) {
		counts[string(r.Key)]++
	}
	for key, n := range counts {
		text[key] = strconv.Itoa(n)
	}
	return text
}
