package kafka

import (
	"math"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

const (
	// A record may have used up this part of its topic's retention when it is written.
	retentionShare = 10

	// Only this part of what the brokers allow is used, since clocks differ and a write can be delayed.
	toleranceShare = 2

	// These stand in for settings that the brokers do not tell. Kafka 4 refuses what is an hour ahead.
	assumedRetention = time.Hour
	assumedLead      = time.Hour
)

// TimeLimits returns which timestamps are safe in the topic.
func (s Settings) TimeLimits() record.TimeLimits {
	kept := int64(math.MaxInt64)
	policy, retention := s["cleanup.policy"], s.Number("retention.ms", assumedRetention.Milliseconds())
	if policy != "compact" && retention >= 0 {
		kept = retention
	}
	if lag := s.Number("min.compaction.lag.ms", 0); strings.Contains(policy, "compact") && lag > 0 {
		kept = min(kept, lag) // for which readers are promised each value of a key
	}
	// Older brokers have one setting for both directions.
	const difference = "message.timestamp.difference.max.ms"
	either := s.Number(difference, math.MaxInt64)
	before := min(either, s.Number("message.timestamp.before.max.ms", math.MaxInt64))
	after := min(either, s.Number("message.timestamp.after.max.ms", s.Number(difference, assumedLead.Milliseconds())))
	return record.TimeLimits{
		MaxAgeMillis:  max(min(kept/retentionShare, before/toleranceShare), 1),
		MaxLeadMillis: max(after/toleranceShare, 1),
		Replaced:      s["message.timestamp.type"] == "LogAppendTime",
	}
}
