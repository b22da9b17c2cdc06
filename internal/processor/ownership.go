package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/internal/kafka"
)

// inherit has each partition wait for its worker in an ended session, which may be stuck in a handler.
func (s *session) inherit(ended *session) {
	ended.mu.Lock()
	defer ended.mu.Unlock()
	maps.Copy(s.workers, ended.workers)
}

func (s *session) owned() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ownedLocked()
}

func (s *session) ownedLocked() []*worker {
	return slices.DeleteFunc(slices.Collect(maps.Values(s.workers)), func(w *worker) bool { return !w.owner })
}

func (s *session) isAssigned() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assigned || s.readsNothing.Load()
}

// ready reports whether all partitions that the group has given us are handling messages.
func (s *session) ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (s.assigned || s.readsNothing.Load()) && !s.stopping && !slices.ContainsFunc(s.ownedLocked(), func(w *worker) bool { return !w.running.Load() })
}

// Assign implements [kafka.Owner].
func (s *session) Assign(partitions []kafka.Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return
	}
	s.assigned = true
	s.meters.rebalances.Add(1)
	s.assignedTasks.Store(int64(len(partitions)))
	for _, p := range partitions {
		if w := s.workers[p]; w != nil && w.owner {
			continue
		}
		if task := s.taskOf(p); task != nil {
			s.replaceWorker(task, (*worker).own).owner = true
		}
	}
}

// Revoke implements [kafka.Owner].
func (s *session) Revoke(partitions []kafka.Partition, lost bool) {
	revoked := kafka.SetOf(partitions)
	workers := slices.DeleteFunc(s.owned(), func(w *worker) bool { return !revoked[w.partition] })
	for _, w := range workers {
		w.revoked.Store(true)
		w.log.Info("giving up the partition", "lost", lost)
	}
	if !lost {
		if err := s.drain(workers); err != nil {
			s.cfg.Logger.Warn("the next owner will handle some messages again", "error", err)
		}
	}
	s.disown(workers, lost)
	s.awaitRound()
}

func (s *session) drainAll() error {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	workers := s.owned()
	defer s.disown(workers, false)
	return s.drain(workers)
}

// disown ends owners at once. Afterwards none of them starts a write or a commit.
func (s *session) disown(workers []*worker, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assigned = s.assigned && !lost
	for _, w := range workers {
		if !w.owner {
			continue
		}
		w.owner = false
		w.abort()
		if !s.stopping && s.hasOwnTasks() {
			s.replaceWorker(w.task, (*worker).tend)
		}
	}
}

// awaitWorkers gives the workers of an ended session a moment to leave the
// store and announce their end. One that is stuck in a handler is left behind.
func (s *session) awaitWorkers() {
	s.mu.Lock()
	workers := slices.Collect(maps.Values(s.workers))
	s.mu.Unlock()
	timeout := time.After(closeGrace / 2)
	for _, w := range workers {
		select {
		case <-w.done:
		case <-timeout:
			return
		}
	}
}

// drain has workers finish and commit, within the shutdown timeout.
func (s *session) drain(workers []*worker) error {
	deadline, cancel := context.WithTimeout(s.ctx, s.cfg.ShutdownTimeout)
	defer cancel()
	for _, w := range workers {
		w.stop()
	}
	var problems []error
	for _, w := range workers {
		select {
		case <-w.done:
		case <-w.ctx.Done(): // lost meanwhile
		case <-deadline.Done():
		}
		select {
		case <-w.done:
			problems = append(problems, w.unfinished)
		default:
			if w.ctx.Err() == nil {
				problems = append(problems, fmt.Errorf("topic %s partition %d did not drain and commit within %s (WithShutdownTimeout)",
					w.partition.Topic, w.partition.Number, s.cfg.ShutdownTimeout))
			}
		}
	}
	return errors.Join(problems...)
}
