package processor

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// Inner topics are purged after this many commit intervals, within these bounds.
const (
	purgeCommits     = 10
	minPurgeInterval = 200 * time.Millisecond
	maxPurgeInterval = time.Minute
)

// purges has one for each partition of the inner topics and backlogs.
type purges map[kafka.Partition]*engine.LoopPurge

func (p purges) of(c record.Commit) *engine.LoopPurge {
	return p[kafka.Partition{Topic: c.Topic, Number: c.Partition}]
}

// purgeInner deletes what the group has committed of this instance's partitions of the inner topics and backlogs.
func (s *session) purgeInner(ctx context.Context) error {
	all := purges{}
	for _, name := range append(s.inAllNodes(innerNames), s.nodes[0].backlogNames()...) {
		for _, number := range s.topics.described[name].Numbers() {
			all[kafka.Partition{Topic: name, Number: number}] = new(engine.LoopPurge)
		}
	}
	if len(all) == 0 || s.topics.neverPurged {
		return nil
	}
	warning := rate.Sometimes{Interval: time.Hour}
	interval := min(max(purgeCommits*s.cfg.CommitInterval, minPurgeInterval), maxPurgeInterval)
	for wait.Sleep(ctx, interval) == nil {
		below := s.purgeable(all)
		if len(below) == 0 {
			continue
		}
		if err := s.admin.DeleteRecords(ctx, below); err == nil {
			for _, c := range below {
				all.of(c).Purged = c.Offset
			}
		} else if ctx.Err() == nil {
			warning.Do(func() {
				s.cfg.Logger.Warn("an inner topic grows until its handled messages can be deleted", "error", err)
			})
		}
	}
	return nil
}

// purgeable returns the offsets below which records may go. It asks the brokers only about partitions that have committed more than is purged.
func (s *session) purgeable(all purges) (below []record.Commit) {
	var sent []record.Commit
	for _, w := range s.owned() {
		for i, in := range w.inputs {
			c := record.Commit{Topic: in.Name, Partition: in.Partition, Offset: w.meterOf(i).Committed.Load()}
			if purge := all.of(c); purge != nil && w.running.Load() && c.Offset > purge.Purged {
				sent = append(sent, c)
			}
		}
	}
	stored := slices.Clone(sent)
	if len(sent) == 0 || s.member.Committed(stored) != nil {
		return nil // an outage is for the committer to report
	}
	for i, c := range sent {
		if offset, due := all.of(c).Next(c.Offset, stored[i].Offset); due {
			below = append(below, record.Commit{Topic: c.Topic, Partition: c.Partition, Offset: offset})
		}
	}
	return below
}
