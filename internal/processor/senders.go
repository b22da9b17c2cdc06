package processor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// watchSenders tells the workers how far the senders of the loop, the inboxes and the aligned inputs have come.
func (s *session) watchSenders(ctx context.Context) error {
	watcher, outage := eventtime.NewWatcher(s.topology.Group, s.layout.Watches), backoff.New(s.cfg)
	patience := s.first().Time.IdleTimeout + 2*watchInterval + 2*s.cfg.CommitInterval
	for watcher != nil && wait.Sleep(ctx, eventtime.MinInterval) == nil {
		workers := slices.DeleteFunc(s.owned(), func(w *worker) bool { return !w.running.Load() })
		paused := slices.ContainsFunc(workers, func(w *worker) bool { return w.paused.Load() })
		if len(workers) == 0 || !watcher.Due(time.Now(), s.cfg.CommitInterval, paused) {
			continue
		}
		reading, err := watcher.Read(time.Now(), brokers{ctx, s})
		if err == nil {
			s.senders.Store(reading)
			for _, w := range workers {
				w.wake.Notify()
			}
			watcher.WarnOfStragglers(s.cfg.Logger, patience)
		}
		if err := outage.Tolerate(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// brokers implements [eventtime.Brokers].
type brokers struct {
	ctx     context.Context
	session *session
}

func (b brokers) Commits(group string) ([]record.Commit, error) {
	return kafka.NewGroup(group, b.session.admin).LatestCommits(b.ctx)
}

// Ends asks the brokers for the partitions only of topics that may have grown.
func (b brokers) Ends(topics []string) (map[string][]int64, error) {
	s := b.session
	fixed := s.inAllNodes(copartitionedNames)
	found, err := s.admin.Describe(b.ctx, slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return slices.Contains(fixed, name) })...)
	if err != nil {
		return nil, err
	}
	described := maps.Clone(s.topics.described)
	maps.Copy(described, found)
	var wanted []kafka.Partition
	for _, name := range topics {
		wanted = append(wanted, described[name].AllPartitions()...)
	}
	ends, err := s.admin.EndOffsets(b.ctx, wanted)
	if err != nil {
		return nil, err
	}
	byTopic := map[string][]int64{}
	for _, name := range topics {
		byTopic[name] = ends.OfAll(described[name].AllPartitions())
	}
	return byTopic, nil
}
