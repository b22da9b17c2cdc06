package processor

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// An inner topic is a graph's loop, or an inbox of an app's stage. Only the processor writes and reads it.

const (
	// A purge frees only whole segments, which by default have 1 GiB. Confluent Cloud allows none smaller than this.
	innerSegmentBytes = 50 << 20

	// unpurgedMaxAge is how old a timestamp may be in an inner topic that an operator may give a retention at any time.
	unpurgedMaxAge = time.Minute
)

// innerSettings returns what an inner topic needs. A record there keeps its old
// timestamp and is the only copy once its input is committed, so only we may delete it.
func (s *session) innerSettings(sources configurations) kafka.Settings {
	limit := s.topology.OwnRecordBytes(s.largestInput(sources, true))
	return kafka.Settings{
		"cleanup.policy":         "delete",
		"retention.ms":           "-1",
		"retention.bytes":        "-1",
		"message.timestamp.type": "CreateTime",
		"max.message.bytes":      strconv.Itoa(limit),
		"segment.bytes":          strconv.Itoa(max(innerSegmentBytes, limit)), // a batch must fit a segment
	}
}

// inspectInner notes which inner topics may expire, and which timestamps they take.
func (s *session) inspectInner(found configurations) {
	var unbounded []string
	for _, name := range s.inAllNodes(innerNames) {
		inForce := found[name]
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
		s.topics.times[name] = times
	}
	if len(unbounded) > 0 {
		s.cfg.Logger.Warn("the brokers lack DeleteRecords, so inner topics grow until you give them a retention.ms that outlasts any stop or lag", "topics", unbounded)
	}
}

func (s *session) logInnerChange(topic string, wanted kafka.Settings, change kafka.Change) {
	if len(change.Made) > 0 {
		s.cfg.Logger.Info("changed an inner topic's settings", "topic", topic, "settings", change.Made)
	}
	if refused := wanted.Beyond(change.Made); len(refused) == 1 && refused["segment.bytes"] != "" {
		s.cfg.Logger.Info("an inner topic would take less disk with this setting", "topic", topic, "settings", refused, "error", change.Err)
	} else if len(refused) > 0 {
		s.cfg.Logger.Warn("an inner topic needs these settings, or the brokers may delete messages before they are handled, or change or refuse them",
			"topic", topic, "settings", refused, "error", change.Err)
	}
}

// innerChanges returns the settings that an inner topic needs and does not have.
func (s *session) innerChanges(topic string, found configurations) kafka.Settings {
	wanted, actual := s.innerSettings(found), found[topic].Settings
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
		maps.DeleteFunc(wanted, func(name, _ string) bool {
			return strings.HasPrefix(name, "retention.") && (len(actual) == 0 || found[topic].Own[name] != "")
		})
	}
	return wanted.Beyond(actual)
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
