package processor

import (
	"context"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// tendAll gives each of the table's partitions a worker, before any is owned.
func (s *session) tendAll(st *stage) {
	table := st.plan.Table
	if table == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range s.topics.described[table.Name].Numbers() {
		s.replaceWorker(kafka.Partition{Topic: table.Name, Number: number}, (*worker).tend)
	}
}

// tend keeps a copy warm, or else removes it once it is unlikely to come back.
func (w *worker) tend() {
	s := w.session
	store, outage := guardedStore{w.stage.store, func() error { return s.verifyTable(w.ctx, w.stage.plan) }}, backoff.New(s.cfg)
	outage.Log = w.log
	follower := &replica.Follower{
		Clients: s.clients(), Log: w.log, Store: store, Topic: s.topics.described[w.partition.Topic],
		Partition: w.partition.Number, DeleteRetention: w.stage.deleteRetention,
		CompactionLag: w.stage.compactionLag, TimeToLive: w.stage.plan.Table.TimeToLive,
		OnCaughtUp: func() {
			w.warm.Store(true)
			w.announce(stats.Standby)
			outage.Over()
		},
	}
	job := follower.Run
	if !s.cfg.Standby {
		if wait.Sleep(w.ctx, s.cfg.CleanupDelay) != nil {
			return
		}
		job = func(context.Context) error {
			removed, err := localstore.Partition{Store: store, Number: w.partition.Number}.Clear()
			if removed && err == nil {
				w.log.Info("removed the local copy of a partition that has left")
			}
			return err
		}
	}
	err := outage.Retry(w.ctx, record.MayPass, func() error { return job(w.ctx) })
	if err != nil && w.ctx.Err() == nil {
		s.fail(err)
	}
}

// A guardedStore asks before it removes a copy, which may be the last if the table's topic is gone.
type guardedStore struct {
	storage.Store
	mayRemove func() error
}

func (s guardedStore) DeleteRange(from, to []byte) error {
	if err := s.mayRemove(); err != nil {
		return err
	}
	return s.Store.DeleteRange(from, to)
}

// warmUp waits until all standbys have caught up, or the time for that is over.
func (s *session) warmUp(ctx context.Context) {
	if s.cfg.WarmUp == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, s.cfg.WarmUp)
	defer cancel()
	err := wait.Until(limited, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, w := range s.workers {
			if !w.warm.Load() {
				return false
			}
		}
		return true
	})
	if err != nil && ctx.Err() == nil {
		s.cfg.Logger.Warn("joining the group before the standby copies have caught up", "waited", s.cfg.WarmUp)
	}
}
