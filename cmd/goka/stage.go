package main

import (
	"context"
	"fmt"
	"maps"

	"github.com/goka/goka/internal/record"
)

// A stage is the topic that holds a table's keys, in their new partitions, while
// the table is replaced. Kafka cannot rename a topic, and a copy on this
// machine's disk could be lost with it.
type stage struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Keys int64  `json:"keys"`
}

func stageName(table string) string { return table + "-goka-stage" }

func (m *move) stage(ctx context.Context, s *snapshot, table topicSpec) (*stage, error) {
	table.Name, table.Settings = stageName(table.Name), maps.Clone(table.Settings)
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
			stamp.KeyMetadata, stamp.Absent = row.KeyMetadata, row.Value == nil
			return write(home, []byte(row.Key), row.Value, stamp)
		})
	})
	return &stage{staged.Name, staged.ID, m.keys}, err
}

// fillFromStage replaces the table. Its records are stamped with the commits
// that the group starts from, so they set no fence.
func (c *cluster) fillFromStage(ctx context.Context, j *job, all positions) error {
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
