package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/internal/kafka"
)

// ownership is the part of a session that follows the group's assignment.
type ownership struct {
	mu       sync.Mutex
	workers  map[kafka.Partition]*worker
	leaving  map[kafka.Partition]*worker // the latest former worker, which may be stuck in a handler
	stopping bool

	cacheShare atomic.Int64
}

func (s *session) owned() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.workers))
}

// Assign implements [kafka.Owner].
func (s *session) Assign(partitions []kafka.Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return
	}
	s.cacheShare.Store(s.cfg.Memory.Cache() / int64(max(len(s.workers)+len(partitions), 1)))
	for _, p := range partitions {
		if s.workers[p] == nil {
			s.workers[p] = startWorker(s, p, s.leaving[p])
			delete(s.leaving, p)
		}
	}
}

// Revoke implements [kafka.Owner].
func (s *session) Revoke(partitions []kafka.Partition, lost bool) {
	workers := slices.DeleteFunc(s.owned(), func(w *worker) bool { return !slices.Contains(partitions, w.partition) })
	for _, w := range workers {
		w.revoked.Store(true)
		w.log.Info("giving up the partition", "lost", lost)
	}
	if !lost {
		if err := s.drain(workers); err != nil {
			s.cfg.Logger.Warn("the next owner will handle some messages again", "error", err)
		}
	}
	s.release(workers)
	s.committer.settle(s.ctx)
}

func (s *session) releaseAll() error {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	workers := s.owned()
	defer s.release(workers)
	return s.drain(workers)
}

// release ends workers at once. Afterwards none of them starts a write or a commit.
func (s *session) release(workers []*worker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range workers {
		w.abort()
		if s.workers[w.partition] == w {
			delete(s.workers, w.partition)
			s.leaving[w.partition] = w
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
