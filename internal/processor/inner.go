package processor

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// An inner topic is a graph's loop, or an inbox of an app's stage. Only the processor writes and reads it.

const (
	// A purge frees only whole segments, which by default have 1 GiB. Confluent Cloud allows none smaller than this.
	innerSegmentBytes = 50 << 20

	// unpurgedMaxAge is how old a timestamp may be in an inner topic that an operator may give a retention at any time.
	unpurgedMaxAge = time.Minute

	// It is purged after this many commit intervals, within these bounds.
	purgeCommits     = 10
	minPurgeInterval = 200 * time.Millisecond
	maxPurgeInterval = time.Minute
)

// innerSettings returns what an inner topic needs. A record there keeps its old
// timestamp and is the only copy once its input is committed, so only we may delete it.
func (s *session) innerSettings(ctx context.Context) (kafka.Settings, error) {
	largest, err := s.largestInput(ctx, true)
	if err != nil {
		return nil, err
	}
	limit := s.plan.OwnRecordBytes(largest)
	return kafka.Settings{
		"cleanup.policy":         "delete",
		"retention.ms":           "-1",
		"retention.bytes":        "-1",
		"message.timestamp.type": "CreateTime",
		"max.message.bytes":      strconv.Itoa(limit),
		"segment.bytes":          strconv.Itoa(max(innerSegmentBytes, limit)), // a batch must fit a segment
	}, nil
}

func (s *session) inspectInner(ctx context.Context) (err error) {
	names := s.inAllStages(innerNames)
	if len(names) == 0 {
		return nil
	}
	if s.topics.neverPurged, err = s.admin.LacksDeleteRecords(ctx, s.topics.described[names[0]]); err != nil {
		return err
	}
	var unbounded []string
	for _, name := range names {
		inForce, err := s.configureInner(ctx, name)
		if err != nil {
			return err
		}
		if s.topics.neverPurged || inForce.Expires() {
			s.topics.expiring = append(s.topics.expiring, name)
		}
		times := inForce.TimeLimits()
		if s.topics.neverPurged {
			times.MaxAgeMillis = min(times.MaxAgeMillis, unpurgedMaxAge.Milliseconds())
			if !inForce.Expires() {
				unbounded = append(unbounded, name)
			}
		}
		s.topics.limits[name], s.topics.times[name] = inForce.Limit(), times
	}
	if len(unbounded) > 0 {
		s.cfg.Logger.Warn("the brokers lack DeleteRecords, so inner topics grow until you give them a retention.ms that outlasts any stop or lag", "topics", unbounded)
	}
	return nil
}

// configureInner changes the settings of an inner topic that has others, or warns if it may not. It returns those in force.
func (s *session) configureInner(ctx context.Context, topic string) (kafka.Settings, error) {
	actual, err := s.admin.SettingsIfAllowed(ctx, topic)
	if err != nil {
		return nil, err
	}
	wanted, err := s.innerChanges(ctx, topic, actual)
	if err != nil || len(wanted) == 0 {
		return actual, err
	}
	changed, err := s.admin.ChangeSettings(ctx, topic, wanted, actual.MaxBatchBytes())
	if ctx.Err() != nil {
		return nil, err
	}
	if len(changed) > 0 {
		s.cfg.Logger.Info("changed an inner topic's settings", "topic", topic, "settings", changed)
	}
	if refused := wanted.Beyond(changed); len(refused) == 1 && refused["segment.bytes"] != "" {
		s.cfg.Logger.Info("an inner topic would take less disk with this setting", "topic", topic, "settings", refused, "error", err)
	} else if len(refused) > 0 {
		s.cfg.Logger.Warn("an inner topic needs these settings, or the brokers may delete messages before they are handled, or change or refuse them",
			"topic", topic, "settings", refused, "error", err)
	}
	maps.Copy(actual, changed)
	return actual, nil
}

// innerChanges returns the settings that an inner topic needs and does not have.
func (s *session) innerChanges(ctx context.Context, topic string, actual kafka.Settings) (kafka.Settings, error) {
	wanted, err := s.innerSettings(ctx)
	if err != nil {
		return nil, err
	}
	if wanted.Limit() <= actual.Limit() || len(actual) == 0 { // it must not be lowered
		delete(wanted, "max.message.bytes")
	}
	segment := max(wanted.Number("segment.bytes", 0), int64(actual.Limit()))
	wanted["segment.bytes"] = strconv.FormatInt(segment, 10)
	if actual.Number("segment.bytes", 0) <= segment {
		delete(wanted, "segment.bytes")
	}
	// Brokers may refuse old timestamps, by a setting whose name depends on their version.
	for _, name := range []string{"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"} {
		if actual[name] != "" {
			wanted[name] = strconv.FormatInt(math.MaxInt64, 10)
		}
	}
	if s.topics.neverPurged { // a retention that is set on the topic itself is then its only bound
		own := kafka.Settings{"retention.ms": "unknown", "retention.bytes": "unknown"}
		if len(actual) > 0 {
			if own, err = s.admin.OwnSettings(ctx, topic); err != nil {
				return nil, err
			}
		}
		maps.DeleteFunc(wanted, func(name, _ string) bool { return strings.HasPrefix(name, "retention.") && own[name] != "" })
	}
	return wanted.Beyond(actual), nil
}

// noticeExpiry is for a partition whose first messages have expired before it ever had an
// owner. It gives that the commit 0, so that they count as lost and are not passed over.
func (t topics) noticeExpiry(commits []record.Commit, logs []record.Log) {
	for i := range commits {
		if c := &commits[i]; c.Offset == record.NoOffset && logs[i].Start > 0 && slices.Contains(t.expiring, c.Topic) {
			c.Offset = 0
		}
	}
}

func (s *session) purgeInner(st *stage) {
	if s.topics.neverPurged {
		return
	}
	for _, name := range append(innerNames(st.plan), st.backlogNames()...) {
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
