package window

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka"
)

const (
	// A key has two event timers, both due at its next closing. The first closes,
	// and moves both. So the second fires only if an error policy has passed the
	// first over, and then drops what could not be reported.
	closeTimer = "goka.w"
	dropTimer  = "goka.x"

	// A timer cannot set itself for the time that it was due. So these two take turns with those while a join drops its records in pieces.
	closeMoreTimer = "goka.y"
	dropMoreTimer  = "goka.z"

	// A key remembers its last closed session by a third, which is due one gap after that has closed.
	sessionTimer = "goka.s"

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
	return millisOf(t)
}

func millisOf(t time.Time) (int64, error) {
	if seconds := t.Unix(); seconds < -maxMs/1000 || seconds > maxMs/1000 {
		return 0, fmt.Errorf("window: event time %s is out of range", t)
	}
	return t.UnixMilli(), nil
}

func utc(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func wakeAt(e goka.Event, dueMs int64) {
	e.SetEventTimer(closeTimer, time.UnixMilli(dueMs))
	e.SetEventTimer(dropTimer, time.UnixMilli(dueMs))
}

// wakeAfter is wakeAt for a firing, which may have left some of what is due.
func wakeAfter(e goka.Event, firing goka.Timer, dueMs int64) {
	if dueMs > firing.Due.UnixMilli() || firing.Name == closeMoreTimer || firing.Name == dropMoreTimer {
		wakeAt(e, dueMs)
		return
	}
	e.CancelTimer(closeTimer)
	e.CancelTimer(dropTimer)
	e.SetEventTimer(closeMoreTimer, time.UnixMilli(dueMs))
	e.SetEventTimer(dropMoreTimer, time.UnixMilli(dueMs))
}

func onlyDrops(t goka.Timer) bool { return t.Name == dropTimer || t.Name == dropMoreTimer }

// wakeBy never puts the timers off.
func wakeBy(e goka.Event, dueMs int64) {
	if timer, set := e.Timer(closeTimer); !set || dueMs < timer.Due.UnixMilli() {
		wakeAt(e, dueMs)
	}
}

func forget[S any](ctx *goka.Context[S]) {
	ctx.Delete()
	ctx.CancelTimer(closeTimer)
	ctx.CancelTimer(dropTimer)
}

// firingHorizonMs goes by the due time. The watermark can differ when a firing is
// repeated, and its results would then get one another's ids.
func firingHorizonMs(t goka.Timer, graceMs int64) (horizonMs int64, ours bool) {
	return t.Due.UnixMilli() - graceMs, t.Name == closeTimer || t.Name == closeMoreTimer || onlyDrops(t)
}

func checkDuration(name string, d, least time.Duration) error {
	switch {
	case d < least:
		return fmt.Errorf("%s is %s, and must be at least %s", name, d, least)
	case d%time.Millisecond != 0:
		return fmt.Errorf("%s is %s, which is not a whole number of milliseconds", name, d)
	}
	return nil
}
