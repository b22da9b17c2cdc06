package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/storage"
)

// A snapshot is a table's state on local disk, since it may not fit in memory.
type snapshot struct {
	cluster *cluster
	table   topic
	store   storage.Store
}

// withSnapshot calls use with a snapshot that has no partition restored yet.
func (c *cluster) withSnapshot(t topic, use func(*snapshot) error) error {
	return withScratch(func(dir string) error {
		store, err := storage.Pebble(storage.Spec{Dir: dir, MemoryBytes: c.cfg.Memory.Store(), Logger: c.cfg.Logger})
		if err != nil {
			return err
		}
		return errors.Join(use(&snapshot{c, t, store}), store.Close())
	})
}

// restore reads the partition that changelog names, as its next owner would.
func (s *snapshot) restore(ctx context.Context, changelog record.Changelog) (*state.Partition, error) {
	log := s.table.logs[changelog.Partition]
	changelog.Topic, changelog.Log, changelog.ReadOnly = s.table.Name, log, true
	restored, err := state.Open(s.store, changelog, time.Now(), s.cluster.cfg.Logger)
	if err != nil {
		return nil, err
	}
	return restored, s.cluster.read(ctx, s.table.Name, changelog.Partition, log.Start, log.End, func(batch record.Batch) error {
		return restored.Restore(batch, 0, nil)
	})
}

func (s *snapshot) partition(partition int32) localstore.Partition {
	return localstore.Partition{Store: s.store, Number: partition}
}

// eachRow visits a partition's keys in order, also those that have only timers or seen ids.
func (s *snapshot) eachRow(ctx context.Context, partition int32, visit func(record.Change) error) error {
	return s.partition(partition).EachPage(func(page []record.Change) error {
		for _, row := range page {
			if err := visit(row); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}

// eachEntry visits what a key's collections have outside its row.
func (s *snapshot) eachEntry(partition int32, row record.Change, visit func(record.Entry) error) error {
	if row.Collections == nil {
		return nil
	}
	return localstore.Entries{Partition: s.partition(partition), Key: row.Key}.Each(visit)
}

// read visits a partition's committed records between two offsets, and perhaps some more.
func (c *cluster) read(ctx context.Context, topic string, partition int32, from, to int64, visit func(record.Batch) error) error {
	show := c.meter(fmt.Sprintf("reading topic %s partition %d", topic, partition), to-from)
	return c.fetcher.Read(ctx, at(topic, partition), from, to, func(batch record.Batch) error {
		show(min(batch.Next, to) - from)
		return visit(batch)
	})
}
