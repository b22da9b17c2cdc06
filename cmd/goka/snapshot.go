package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/goka/goka/internal/kafka"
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

	compactionLag time.Duration
}

// withSnapshot calls use with a snapshot that has no partition restored yet.
func (c *cluster) withSnapshot(ctx context.Context, t topic, use func(*snapshot) error) error {
	settings, err := ask(ctx, c, func() (kafka.Settings, error) { return c.admin.SettingsIfAllowed(ctx, t.Name) })
	if err != nil {
		return err
	}
	return withScratch(func(dir string) error {
		store, err := storage.Pebble(storage.Spec{Dir: dir, MemoryBytes: c.cfg.Memory.Store(), Logger: c.cfg.Logger})
		if err != nil {
			return err
		}
		closeStore := sync.OnceValue(store.Close)
		defer context.AfterFunc(ctx, func() { _ = closeStore() })() // which ends any wait in the store
		err = use(&snapshot{c, t, store, settings.CompactionLag()})
		return errors.Join(cmp.Or(context.Cause(ctx), err), closeStore())
	})
}

// restore reads the partition that changelog names, as its next owner would.
func (s *snapshot) restore(ctx context.Context, changelog record.Changelog) (*state.Partition, error) {
	log := s.table.logs[changelog.Partition]
	changelog.Topic, changelog.Log, changelog.CompactionLag, changelog.ReadOnly = s.table.Name, log, s.compactionLag, true
	restored, err := state.Open(s.store, changelog, time.Now(), s.cluster.cfg.Logger)
	if err != nil {
		return nil, err
	}
	err = s.cluster.read(ctx, s.table.Name, changelog.Partition, log.Start, log.End, func(batch record.Batch) error {
		return restored.Restore(batch, 0, nil)
	})
	return restored, cmp.Or(err, restored.Verify())
}

// restoreWhole reads all partitions, with the times by which a key's rows in several of them are told apart.
func (s *snapshot) restoreWhole(ctx context.Context) (all localstore.Partitions, err error) {
	for _, n := range s.table.Numbers() {
		if _, err := s.restore(ctx, record.Changelog{Partition: n, Partitions: s.table.Partitions, Whole: true}); err != nil {
			return nil, err
		}
		all = append(all, s.partition(n))
	}
	// The fetcher goes on in a topic that is created anew, and does not say so.
	now, err := s.cluster.lookUp(ctx, s.table.Name)
	if err == nil && (now.Partitions == 0 || !record.SameTopic(now.ID, s.table.ID)) {
		err = fmt.Errorf("table %s was deleted while it was read", s.table.Name)
	}
	return all, err
}

// dropOutdated leaves each key one row.
func (s *snapshot) dropOutdated(ctx context.Context, all localstore.Partitions, current func(key string) (localstore.Row, error)) error {
	for rows, err := range all.ByKey("") {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if len(rows) == 1 {
			continue
		}
		kept, err := current(rows[0].Key)
		for _, row := range rows {
			if err == nil && row.Partition != kept.Partition {
				removal := localstore.Batch{Partition: s.partition(row.Partition)}
				removal.Add(record.Change{Key: row.Key})
				err = removal.Write(localstore.Bookmark{Version: localstore.Version})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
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

// readPatience is how many outage deadlines a read may stand still. That is twice the default timeout of a transaction.
const readPatience = 4

// read visits a partition's committed records between two offsets, and perhaps some more.
func (c *cluster) read(ctx context.Context, topic string, partition int32, from, to int64, visit func(record.Batch) error) error {
	show, patience := c.meter(fmt.Sprintf("reading topic %s partition %d", topic, partition), to-from), readPatience*c.cfg.OutageDeadline
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// The fetcher gives up on failing brokers by itself, but waits out any transaction.
	standstill := time.AfterFunc(patience, func() {
		giveUp(fmt.Errorf("topic %s partition %d has given nothing for %s before its end at %d, so a transaction is open there: "+
			"wait for it, or find it with kafka-transactions.sh find-hanging", topic, partition, patience, to))
	})
	defer standstill.Stop()
	return c.fetcher.Read(ctx, at(topic, partition), from, to, func(batch record.Batch) error {
		standstill.Stop()
		defer standstill.Reset(patience)
		show(min(batch.Next, to) - from)
		return visit(batch)
	})
}
