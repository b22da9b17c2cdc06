package main

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// A stage is the topic that holds a table's keys, in their new partitions, while
// the table is replaced. Kafka cannot rename a topic, and a copy on this
// machine's disk could be lost with it.
type stage struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Keys int64  `json:"keys"`
}

func (m *move) stage(ctx context.Context, s *snapshot, table topicSpec) (*stage, error) {
	table.Name, table.Settings = record.StageName(table.Name), maps.Clone(table.Settings)
	table.Settings["cleanup.policy"] = "compact" // it must outlast any wait for a rerun
	staged, err := m.cluster.recreate(ctx, table)
	if err != nil {
		return nil, err
	}
	// The table's records are stamped like these, so a key that is too large fails here.
	largest := record.Stamp{Epoch: m.epoch + 1}
	for _, in := range m.inputs {
		cursor := record.Cursor{Input: record.IDOf(in.Name)}
		for _, log := range in.logs {
			cursor.Through = max(cursor.Through, log.End)
		}
		largest.Inputs = append(largest.Inputs, cursor)
	}
	err = m.cluster.copyInto(ctx, staged.Name, m.keys, m.table, func(n int32, write writeFunc) error {
		return s.eachRow(ctx, n, func(row record.Change) error {
			home, _ := m.partitioner.Partition([]byte(row.Key), m.to)
			stamp := largest
			stamp.KeyMetadata, stamp.Collections, stamp.Absent = row.KeyMetadata, row.Collections, row.Value == nil
			if err := write(home, []byte(row.Key), row.Value, stamp); err != nil {
				return err
			}
			return s.eachEntry(n, row, func(e record.Entry) error {
				return write(home, record.EntryKey(row.Key, e.Slot), e.Value, record.Stamp{Epoch: stamp.Epoch, Entry: true})
			})
		})
	})
	return &stage{staged.Name, staged.ID, m.keys}, err
}

// replaceTable fills the new table from the job's stage, if it has one. Its records
// are stamped with the commits that the group starts from, so they set no fence.
func (c *cluster) replaceTable(ctx context.Context, j *job, all positions) error {
	if j.Stage == nil {
		_, err := c.recreate(ctx, j.Table)
		return err
	}
	staged, err := c.topic(ctx, j.Stage.Name)
	if err != nil {
		return err
	}
	if staged.ID != j.Stage.ID || staged.size() != j.Stage.Keys {
		return fmt.Errorf("topic %s is no longer the copy of %d keys that was made of table %s", staged.Name, j.Stage.Keys, j.Table.Name)
	}
	if _, err := c.recreate(ctx, j.Table); err != nil {
		return err
	}
	inputs, epoch := all.topicNames(), all.newest().Epoch
	return c.copyInto(ctx, j.Table.Name, j.Stage.Keys, staged, func(n int32, write writeFunc) error {
		cursors := all.cursors(inputs, n)
		return c.read(ctx, staged.Name, n, staged.logs[n].Start, staged.logs[n].End, func(batch record.Batch) error {
			for _, r := range batch.Records {
				stamp, err := record.ParseStamp(record.FindStamp(r.Headers))
				if err != nil {
					return fmt.Errorf("topic %s partition %d offset %d: %w", staged.Name, n, r.Offset, err)
				}
				stamp.Epoch, stamp.Inputs = epoch, cursors
				if err := write(n, r.Key, r.Value, stamp); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// A writeFunc queues one key's changelog record.
type writeFunc func(partition int32, key, value []byte, stamp record.Stamp) error

// A copyFunc writes the keys of one partition of the topic that is copied.
type copyFunc func(partition int32, write writeFunc) error

// An ackCounter counts acknowledgements, and ends the copy at the first failure.
type ackCounter struct {
	count atomic.Int64
	fail  context.CancelCauseFunc
}

func (a *ackCounter) Ack(_ int64, err error) {
	if err != nil {
		a.fail(err)
		return
	}
	a.count.Add(1)
}

// copyInto fills an empty topic from another, and returns once it holds exactly the given number of keys.
func (c *cluster) copyInto(ctx context.Context, name string, keys int64, from topic, each copyFunc) error {
	return c.fill(ctx, name, "keys", keys, func(write func(*record.Outgoing) error) error {
		var sent int64
		for _, n := range from.Numbers() {
			err := each(n, func(partition int32, key, value []byte, stamp record.Stamp) error {
				if stamp.Absent {
					value = []byte{} // compaction would remove a null
				}
				sent++
				return write(&record.Outgoing{Partition: partition, Key: key, Value: value, Headers: stamp.Headers()})
			})
			if err != nil {
				return err
			}
		}
		if sent != keys {
			return fmt.Errorf("topic %s has given %d keys in place of %d", from.Name, sent, keys)
		}
		return nil
	})
}

// A fillFunc queues all records of a topic.
type fillFunc func(write func(*record.Outgoing) error) error

// fill returns once an empty topic holds exactly the records that were written, which are about as many as expected.
func (c *cluster) fill(ctx context.Context, name, unit string, expected int64, records fillFunc) error {
	sent, err := c.writeAll(ctx, name, expected, records)
	if err != nil {
		return fmt.Errorf("copy to topic %s: %w", name, err)
	}
	return c.reach(ctx, fmt.Sprintf("copied %d %s to topic %s", sent, unit, name), func() error {
		filled, err := c.topic(ctx, name)
		if err == nil && filled.size() != sent {
			return notYet("topic %s holds %d records after a copy of %d %s", name, filled.size(), sent, unit)
		}
		return err
	})
}

func (c *cluster) writeAll(ctx context.Context, name string, expected int64, records fillFunc) (sent int64, err error) {
	settings, err := c.settings(ctx, name)
	if err != nil {
		return 0, err
	}
	// A new producer cannot know the topic by a former id.
	producer, err := kafka.NewProducer(c.cfg, settings.MaxBatchBytes())
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acks, show := &ackCounter{fail: fail}, c.meter("copying to topic "+name, expected)
	err = records(func(out *record.Outgoing) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		sent, out.Topic = sent+1, name
		show(acks.count.Load())
		return producer.Write(ctx, out, acks)
	})
	if err == nil && wait.Until(ctx, func() bool { return acks.count.Load() == sent }) != nil {
		err = context.Cause(ctx)
	}
	return sent, err
}
