package processor

import (
	"context"
	"math"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/table"
)

// followPeriod is how often a standby checks its copy against the log, and notes that it is fresh.
const followPeriod = time.Minute

// tendAll gives each of the table's partitions a worker, before any is owned.
func (s *session) tendAll() {
	if s.plan.Table == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range s.topics.described[s.plan.Table.Name].Numbers() {
		s.replaceWorker(kafka.Partition{Topic: s.plan.Table.Name, Number: number}, (*worker).tend)
	}
}

// tend keeps a copy warm, or else removes it once it is unlikely to come back.
func (w *worker) tend() {
	if w.cfg.Standby {
		w.persist(w.follow)
		return
	}
	select {
	case <-w.ctx.Done():
		return
	case <-time.After(w.cfg.CleanupDelay):
	}
	if removed, err := table.Remove(w.store, record.Changelog{Partition: w.partition.Number}); err != nil {
		w.fail(err)
	} else if removed {
		w.log.Info("removed the local copy of a partition that has left")
	}
}

func (w *worker) follow() error {
	for w.ctx.Err() == nil {
		asked := time.Now()
		logs, err := w.admin.Logs(w.ctx, w.topics.described[w.partition.Topic], w.partition.Number)
		if err != nil {
			return restartIfTransient(err)
		}
		local, err := table.Open(w.store, record.Changelog{
			Topic: w.partition.Topic, Partition: w.partition.Number, Log: logs[0], DeleteRetention: w.topics.deleteRetention,
		}, asked, w.log)
		if err == nil && !w.warm.Load() {
			err = w.restore(local, logs[0].End)
		} else if err == nil {
			err = w.fetcher.Read(w.ctx, w.partition, local.Next().Offset, logs[0].End, local.Restore)
		}
		if err == nil {
			err = local.CaughtUp(asked)
		}
		if err != nil {
			return restartIfTransient(err)
		}
		w.warm.Store(true)
		w.announce(config.Standby)
		w.outage.Over()

		period, cancel := context.WithTimeout(w.ctx, followPeriod)
		err = w.fetcher.Read(period, w.partition, local.Next().Offset, math.MaxInt64, local.Restore)
		over := period.Err() != nil
		if cancel(); !over {
			return restartIfTransient(err)
		}
	}
	return nil
}

// warmUp waits until all standbys have caught up, or the time for that is over.
func (s *session) warmUp(ctx context.Context) {
	if s.cfg.WarmUp == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, s.cfg.WarmUp)
	defer cancel()
	err := until(limited, func() bool {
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
