package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// A writeFunc queues one key's changelog record.
type writeFunc func(partition int32, key, value []byte, stamp record.Stamp) error

// A copyFunc writes the keys of one partition of the topic that is copied.
type copyFunc func(partition int32, write writeFunc) error

// An ackCounter counts acknowledgements, and ends the copy at the first failure.
type ackCounter struct {
	count   atomic.Int64
	changed wait.Signal
	fail    context.CancelCauseFunc
}

func (a *ackCounter) Ack(_ int64, err error) {
	if err != nil {
		a.fail(err)
		return
	}
	a.count.Add(1)
	a.changed.Notify()
}

// copyInto fills an empty topic from another, and returns once it holds exactly the given number of keys.
func (c *cluster) copyInto(ctx context.Context, name string, keys int64, from topic, each copyFunc) error {
	if err := c.writeAll(ctx, name, keys, from, each); err != nil {
		return fmt.Errorf("copy to topic %s: %w", name, err)
	}
	return c.reach(ctx, fmt.Sprintf("copied %d keys to topic %s", keys, name), func() error {
		filled, err := c.topic(ctx, name)
		if err == nil && filled.size() != keys {
			return notYet("topic %s holds %d records after a copy of %d keys", name, filled.size(), keys)
		}
		return err
	})
}

func (c *cluster) writeAll(ctx context.Context, name string, keys int64, from topic, each copyFunc) error {
	settings, err := c.settings(ctx, name)
	if err != nil {
		return err
	}
	// A new producer cannot know the topic by a former id.
	producer, err := kafka.NewProducer(c.cfg, settings.MaxBatchBytes())
	if err != nil {
		return err
	}
	defer producer.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acks, sent, show := &ackCounter{changed: wait.NewSignal(), fail: fail}, int64(0), c.meter("copying to topic "+name, keys)
	write := func(partition int32, key, value []byte, stamp record.Stamp) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if stamp.Absent {
			value = []byte{} // compaction would remove a null
		}
		sent++
		show(acks.count.Load())
		return producer.Write(ctx, &record.Outgoing{Topic: name, Partition: partition, Key: key, Value: value, Headers: stamp.Headers()}, acks)
	}
	for _, n := range from.Numbers() {
		if err := each(n, write); err != nil {
			return err
		}
	}
	for acks.count.Load() < sent {
		select {
		case <-acks.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
