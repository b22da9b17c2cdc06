package processor

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// tendAll gives each task a worker, before any is owned.
func (s *session) tendAll() {
	if !s.hasOwnTasks() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.topics.described[s.layout.Subscription()[0]].AllPartitions() {
		s.replaceWorker(s.taskOf(p), (*worker).tend)
	}
}

// tend keeps the copies of a task's tables warm, or else removes them once they are unlikely to come back.
func (w *worker) tend() {
	s, tables := w.session, w.task.Tables()
	if !s.cfg.Standby && wait.Sleep(w.ctx, s.cfg.CleanupDelay) != nil {
		return
	}
	var cold atomic.Int64
	cold.Store(int64(len(tables)))
	w.warm.Store(len(tables) == 0)
	var tending sync.WaitGroup
	for _, part := range tables {
		tending.Go(func() {
			err := w.tendTable(s.nodes[part.Index], sync.OnceFunc(func() {
				if cold.Add(-1) == 0 {
					w.warm.Store(true)
					w.announce(stats.Standby)
				}
			}))
			if err != nil && w.ctx.Err() == nil {
				s.fail(err)
			}
		})
	}
	tending.Wait()
}

func (w *worker) tendTable(n *node, caughtUp func()) error {
	s := w.session
	store, outage := guardedStore{n.store, func() error { return s.verifyTable(w.ctx, n.Node) }}, backoff.New(s.cfg)
	outage.Log = w.log
	follower := &replica.Follower{
		Clients: s.clients(), Log: w.log, Store: store, Topic: s.topics.described[n.Table.Name], Partition: w.partition.Number,
		DeleteRetention: n.deleteRetention, CompactionLag: n.compactionLag, TimeToLive: n.Table.TimeToLive,
		OnCaughtUp: func() {
			caughtUp()
			outage.Over()
		},
	}
	return outage.Retry(w.ctx, record.MayPass, func() error {
		if s.cfg.Standby {
			return follower.Run(w.ctx)
		}
		removed, err := localstore.Partition{Store: store, Number: w.partition.Number}.Clear()
		if removed && err == nil {
			w.log.Info("removed the local copy of a partition that has left", "topic", n.Table.Name)
		}
		return err
	})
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
