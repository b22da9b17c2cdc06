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

// An inner topic is a graph's loop, or an inbox of an app's stage. Only the processor writes and reads it.

const (
	// innerHeadroomBytes is for the new key and the headers that a record gains on its way there.
	innerHeadroomBytes = 4 << 10

	// It is purged after this many commit intervals, within these bounds.
	purgeCommits     = 10
	minPurgeInterval = 200 * time.Millisecond
	maxPurgeInterval = time.Minute
)

// innerSettings returns what an inner topic needs. A record there keeps its old
// timestamp and is the only copy once its input is committed, so only we may delete it.
func (s *session) innerSettings(ctx context.Context) (kafka.Settings, error) {
	largest := 0
	for _, in := range s.stages[0].plan.Inputs {
		if !in.Sends && !s.plan.IsApp() {
			continue
		}
		settings, err := s.admin.SettingsIfAllowed(ctx, in.Name)
		if err != nil {
			return nil, err
		}
		largest = max(largest, settings.MaxBatchBytes())
	}
	if s.plan.IsApp() {
		largest *= 2 // a message may hold a row's old value and its new one
	}
	return kafka.Settings{
		"cleanup.policy":         "delete",
		"retention.ms":           "-1",
		"retention.bytes":        "-1",
		"message.timestamp.type": "CreateTime",
		"max.message.bytes":      strconv.Itoa(min(largest+innerHeadroomBytes, math.MaxInt32)),
	}, nil
}

// configureInner changes the settings of an inner topic that has others, or warns if it may not.
func (s *session) configureInner(ctx context.Context, topic string) error {
	wanted, err := s.innerSettings(ctx)
	if err != nil {
		return err
	}
	actual, err := s.admin.SettingsIfAllowed(ctx, topic)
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
	switch err := s.admin.ChangeSettings(ctx, topic, wanted); {
	case err == nil:
		s.topics.limits[topic] = max(wanted.Limit(), actual.Limit())
		s.cfg.Logger.Info("changed an inner topic's settings", "topic", topic, "settings", wanted)
	case ctx.Err() != nil:
		return err
	default:
		s.cfg.Logger.Warn("an inner topic needs these settings, or the brokers may delete messages before they are handled, or change or refuse them",
			"topic", topic, "settings", wanted, "error", err)
	}
	return nil
}

func (s *session) purgeInner(st *stage) {
	for _, name := range innerNames(st.plan) {
		s.loop(func(ctx context.Context) error { return s.purge(ctx, name) })
	}
}

// purge deletes what the group has committed of this instance's partitions of an inner topic.
func (s *session) purge(ctx context.Context, topic string) error {
	commits := commitsOf(s.topics.described[topic])
	purges := make([]engine.LoopPurge, len(commits))
	var warned time.Time
	interval := min(max(purgeCommits*s.cfg.CommitInterval, minPurgeInterval), maxPurgeInterval)
	for wait.Sleep(ctx, interval) == nil {
		if s.member.Committed(commits) != nil {
			continue // an outage is for the committer to report
		}
		var below []record.Commit
		for _, w := range s.owned() {
			number, input := w.partition.Number, w.indexOf(topic)
			if input < 0 || !w.running.Load() || int(number) >= len(purges) { // a table that has grown stops the session
				continue
			}
			if offset, due := purges[number].Next(w.meter.Inputs[input].Committed.Load(), commits[number].Offset); due {
				below = append(below, record.Commit{Topic: topic, Partition: number, Offset: offset})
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
			s.cfg.Logger.Warn("an inner topic grows until its handled messages can be deleted", "topic", topic, "error", err)
		}
	}
	return nil
}
