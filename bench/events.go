//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/examples/nexmark/queries"
)

const eventSeed = 1

// nexmarkEvents is the input that all queries share. It is written when the first needs it.
type nexmarkEvents struct {
	count, partitions, perSecond int
	keep                         bool // the topic and the answers' digests, for the next invocation

	topic   string          // empty until it is written
	decoded []queries.Event // nil until an answer is computed
}

// prepare writes the topic unless it is there, and returns the digest of a query's answer.
func (e *nexmarkEvents) prepare(ctx context.Context, c *cluster, q queries.Query) (want digest, err error) {
	if e.topic == "" {
		e.topic = e.keptName()
		if !e.keep {
			e.topic = newName()
		}
		if !e.isWritten(ctx, c) {
			if err := e.write(ctx, c); err != nil {
				return want, fmt.Errorf("write the events to topic %s: %w", e.topic, err)
			}
		}
	}
	if !e.keep {
		return e.digest(q)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return want, err
	}
	file := filepath.Join(cache, "goka", e.topic, q.Name+".json")
	if kept, err := os.ReadFile(file); err == nil && json.Unmarshal(kept, &want) == nil {
		return want, nil
	}
	if want, err = e.digest(q); err != nil {
		return want, err
	}
	encoded, err := json.Marshal(want)
	return want, errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, encoded, 0o600))
}

// keptName has a checksum of the first events, so that a changed generator gets a new topic.
func (e *nexmarkEvents) keptName() string {
	var sum uint32
	for event := range queries.Generate(eventSeed, 10_000, e.perSecond) {
		sum = crc32.Update(sum, crc32.IEEETable, event)
	}
	return fmt.Sprintf("goka-bench-nexmark-%d-%d-%x", e.count, e.partitions, sum)
}

// isWritten is false for a topic whose writing was cut short.
func (e *nexmarkEvents) isWritten(ctx context.Context, c *cluster) bool {
	if !e.keep {
		return false
	}
	ends, err := c.admin.ListEndOffsets(ctx, e.topic)
	records := int64(0)
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
	return err == nil && records == int64(e.count+e.partitions)
}

// write deals the events to the partitions in turn, and ends each partition with one that closes all windows.
func (e *nexmarkEvents) write(ctx context.Context, c *cluster) error {
	if err := errors.Join(c.delete(ctx, e.topic), c.createForever(ctx, e.topic, e.partitions)); err != nil {
		return err
	}
	producer, err := kgo.NewClient(append(clientOptions(c.brokers), kgo.DefaultProduceTopic(e.topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerLinger(time.Second))...) // which fills the batches, so that their size does not depend on the machine
	if err != nil {
		return err
	}
	defer producer.Close()
	written := kgo.AbortingFirstErrPromise(producer)
	var newest []byte
	for newest = range queries.Generate(eventSeed, e.count, e.perSecond) {
		producer.Produce(ctx, &kgo.Record{Value: newest}, written.Promise())
	}
	last, err := codec.JSON[queries.Event]().Decode(newest)
	for range e.partitions {
		producer.Produce(ctx, &kgo.Record{Value: queries.End(last.Time())}, written.Promise())
	}
	return errors.Join(err, producer.Flush(ctx), written.Err())
}

func (e *nexmarkEvents) digest(q queries.Query) (d digest, err error) {
	rows, err := e.answer(q)
	d.add(rows, 1)
	return d, err
}

// answer decodes with the standard library, so that a fault of our codec cannot be in the answer too.
func (e *nexmarkEvents) answer(q queries.Query) ([]string, error) {
	if e.decoded == nil {
		e.decoded = make([]queries.Event, 0, e.count)
		for encoded := range queries.Generate(eventSeed, e.count, e.perSecond) {
			var event queries.Event
			if err := json.Unmarshal(encoded, &event); err != nil {
				return nil, fmt.Errorf("decode generated event %d: %w", len(e.decoded), err)
			}
			e.decoded = append(e.decoded, event)
		}
	}
	return q.Answer(e.decoded), nil
}
