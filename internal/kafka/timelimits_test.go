package kafka

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

func TestTimestampsAreSafeByTheSettingsOfAnyBroker(t *testing.T) {
	t.Parallel()
	const unlimited, day = "9223372036854775807", 24 * time.Hour
	now := time.Now()
	for _, c := range []struct {
		settings       Settings
		safe, tooFarBy time.Duration
	}{
		{Settings{}, -5 * time.Minute, -2 * time.Minute},
		{Settings{}, 29 * time.Minute, 2 * time.Minute},
		{Settings{"cleanup.policy": "compact,delete", "retention.ms": "864000000"}, -day, -time.Second},
		{Settings{"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"}, -6 * time.Minute, -time.Second},
		{Settings{"retention.ms": "0"}, 0, -time.Second},
		{Settings{"retention.ms": "-1", "message.timestamp.difference.max.ms": "60000"}, -30 * time.Second, -time.Second},
		{Settings{"message.timestamp.difference.max.ms": "60000", "message.timestamp.after.max.ms": unlimited}, 30 * time.Second, time.Second},
		{Settings{"message.timestamp.difference.max.ms": unlimited}, 365 * day, 250 * 365 * day},
	} {
		moves := func(by time.Duration) bool {
			return c.settings.TimeLimits().Fit(&record.Outgoing{Timestamp: now.Add(by)}, func() time.Time { return now })
		}
		if moves(c.safe) || !moves(c.safe+c.tooFarBy) {
			t.Errorf("under %v, the limit is not between %s and %s", c.settings, c.safe, c.safe+c.tooFarBy)
		}
	}
}
