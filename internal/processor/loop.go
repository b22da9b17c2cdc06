package processor

import (
	"context"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

const (
	// loopHeadroomBytes is for the new key and the headers that a record gains on its way to the loop.
	loopHeadroomBytes = 4 << 10

	// The loop is purged after this many commit intervals, within these bounds.
	purgeCommits     = 10
	minPurgeInterval = 200 * time.Millisecond
	maxPurgeInterval = time.Minute
)

// loopSettings returns what the loop's topic needs. A record there keeps its old
// timestamp and is the only copy once its input is committed, so only we may delete it.
func (s *session) loopSettings(ctx context.Context) (kafka.Settings, error) {
	largest := 0
	for _, in := range s.plan.Inputs {
		if !in.Sends {
			continue
		}
		settings, err := s.admin.SettingsIfAllowed(ctx, in.Name)
		if err != nil {
			return nil, err
		}
		largest = max(largest, settings.MaxBatchBytes())
	}
	return kafka.Settings{
		"cleanup.policy":         "delete",
		"retention.ms":           "-1",
		"retention.bytes":        "-1",
		"message.timestamp.type": "CreateTime",
		"max.message.bytes":      strconv.Itoa(min(largest+loopHeadroomBytes, math.MaxInt32)),
	}, nil
}

// configureLoop changes the settings of a loop that has others, or warns if it may not.
func (s *session) configureLoop(ctx context.Context) error {
	loop := s.plan.Loop
	if loop == "" {
		return nil
	}
	wanted, err := s.loopSettings(ctx)
	if err != nil {
		return err
	}
	actual, err := s.admin.SettingsIfAllowed(ctx, loop)
	if err != nil {
		return err
	}
	if wanted.Limit() <= actual.Limit() || len(actual) == 0 { // it must not be lowered
		delete(wanted, "max.message.bytes")
	}
	// Brokers may refuse old timestamps, by a setting whose name depends on their version.
	for _, name := range []string{"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"} {
		if actual[name] != "" {
			wanted[name] = strconv.FormatInt(math.MaxInt64, 10)
		}
	}
	maps.DeleteFunc(wanted, func(name, value string) bool { return actual[name] == value })
	if len(wanted) == 0 {
		return nil
	}
	switch err := s.admin.ChangeSettings(ctx, loop, wanted); {
	case err == nil:
		s.topics.limits[loop] = max(wanted.Limit(), actual.Limit())
		s.cfg.Logger.Info("changed the loop's settings", "topic", loop, "settings", wanted)
	case ctx.Err() != nil:
		return err
	default:
		s.topics.loopMayExpire = true
		s.cfg.Logger.Warn("the loop needs these settings, or the brokers may delete messages before they are handled, or change or refuse them",
			"topic", loop, "settings", wanted, "error", err)
	}
	return nil
}

// purgeLoop deletes what the group has committed of this instance's partitions of the loop.
func (s *session) purgeLoop(ctx context.Context) error {
	loop, commits := len(s.plan.Inputs)-1, commitsOf(s.topics.described[s.plan.Loop])
	purges := make([]engine.LoopPurge, len(commits))
	var warned time.Time
	interval := min(max(purgeCommits*s.cfg.CommitInterval, minPurgeInterval), maxPurgeInterval)
	for wait.Sleep(ctx, interval) == nil {
		if s.member.Committed(commits) != nil {
			continue // an outage is for the committer to report
		}
		var below []record.Commit
		for _, w := range s.owned() {
			number := w.partition.Number
			if !w.running.Load() || int(number) >= len(purges) { // a table that has grown stops the session
				continue
			}
			if offset, due := purges[number].Next(w.meter.Inputs[loop].Committed.Load(), commits[number].Offset); due {
				below = append(below, record.Commit{Topic: s.plan.Loop, Partition: number, Offset: offset})
			}
		}
		if len(below) == 0 {
			continue
		}
		if err := s.admin.DeleteRecords(ctx, below); err == nil {
			for _, c := range below {
				purges[c.Partition].Purged = c.Offset
			}
		} else if ctx.Err() == nil && time.Since(warned) > time.Hour {
			warned = time.Now()
			s.cfg.Logger.Warn("the loop grows until its handled messages can be deleted", "topic", s.plan.Loop, "error", err)
		}
	}
	return nil
}
