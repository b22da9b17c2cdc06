package window

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka"
)

const (
	// timerName is the one event timer that a key has, due at its next closing.
	timerName = "goka.window"

	// maxMs bounds event times, at about a million years either side of 1970, and
	// maxStoredMs the ends of their windows. Sums of them cannot overflow.
	maxMs       = 1 << 55
	maxStoredMs = 2 * maxMs

	// noWatermark is before every time, even with any duration subtracted.
	noWatermark = math.MinInt64 / 2
)

var errNoEventTime = errors.New("window: the message has no event time")

func eventMs(e goka.Event) (int64, error) {
	t := e.EventTime()
	if t.IsZero() {
		return 0, errNoEventTime
	}
	if seconds := t.Unix(); seconds < -maxMs/1000 || seconds > maxMs/1000 {
		return 0, fmt.Errorf("window: event time %s is out of range", t)
	}
	return t.UnixMilli(), nil
}

// horizonMs is the watermark less the grace. No record before it is waited for.
func horizonMs(e goka.Event, graceMs int64) int64 {
	if watermark := e.Watermark(); !watermark.IsZero() {
		return watermark.UnixMilli() - graceMs
	}
	return noWatermark
}

func utc(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func wakeAt(e goka.Event, dueMs int64) { e.SetEventTimer(timerName, time.UnixMilli(dueMs)) }

func checkDuration(name string, d, least time.Duration) error {
	switch {
	case d < least:
		return fmt.Errorf("%s is %s, and must be at least %s", name, d, least)
	case d%time.Millisecond != 0:
		return fmt.Errorf("%s is %s, which is not a whole number of milliseconds", name, d)
	}
	return nil
}
