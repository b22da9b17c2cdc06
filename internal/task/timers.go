package task

import (
	"errors"
	"time"

	"github.com/goka/goka/internal/record"
)

const (
	// maxFirings is how many run before the driver gets a turn.
	maxFirings = 256
	// SightingLife is how long a sighting shows that the inputs are within reach.
	SightingLife = 10 * time.Second
)

// A retry is a key with a firing that the error policy wants to be tried again.
type retry struct {
	key   []byte
	clock record.Clock
	now   int64
}

// current reports whether the inputs have been read as far as they reached at
// the start, or after the latest outage. Before that the wall clock stands
// still, or a timer would fire ahead of the message that had moved it in time.
func (t *Task) current() bool {
	for i, end := range t.awaited {
		if t.through[i] < end {
			return false
		}
	}
	t.awaited = nil
	return t.sighted.Ends != nil
}

// wallTime returns how far the wall clock has come for timers.
func (t *Task) wallTime() int64 {
	if now := t.config.Now(); t.current() && now.Sub(t.sighted.At) < SightingLife {
		return now.UnixMilli()
	}
	return 0
}

// NextFiring returns how long it is until Fire may have work without a
// message or a sighting, but no more than limit.
func (t *Task) NextFiring(limit time.Duration) time.Duration {
	if t.table == nil || t.table.Earliest(record.WallClock) == record.Never {
		return limit
	}
	now := t.wallTime()
	if wait := t.table.Earliest(record.WallClock) - now; now > 0 && wait <= limit.Milliseconds() {
		return min(time.Duration(max(wait, 1))*time.Millisecond, limit)
	}
	return limit
}

// Fire attends to some of the keys whose timers or expiry are due, and reports
// whether there were any. Its errors are those of [Task.Handle].
func (t *Task) Fire() (worked bool, err error) {
	if t.table == nil {
		return false, nil
	}
	if t.retry != nil {
		return true, t.fireAgain()
	}
	for clock := range record.Clocks {
		if t.table.Earliest(clock) == record.Never {
			continue
		}
		now := t.times.watermark
		if clock == record.WallClock {
			now = t.wallTime()
		}
		for i := 0; i < maxFirings && now > 0 && !t.Due() && (i == 0 || !t.interrupted()); i++ {
			key, due, err := t.table.NextDue(clock, now)
			if !due {
				if err != nil {
					return worked, err
				}
				break
			}
			worked = true
			if fired, err := t.fireNext([]byte(key), clock, now); err != nil {
				return true, err
			} else if !fired {
				t.table.Attended(clock)
			}
		}
	}
	return worked, nil
}

func (t *Task) interrupted() bool { return t.config.Woken != nil && t.config.Woken() }

func (t *Task) fireAgain() error {
	r := t.retry
	t.retry = nil
	_, err := t.fireNext(r.key, r.clock, r.now)
	return err
}

// fireBefore fires a key's due event timers ahead of its next message. So what a
// key goes through does not depend on when the index is read.
func (t *Task) fireBefore(key []byte) error {
	for range maxFirings {
		if fired, err := t.fireNext(key, record.EventClock, t.watermarkOf(key)); !fired || err != nil {
			return err
		}
		if t.Due() || t.interrupted() {
			break
		}
	}
	return &Later{Err: errors.New("the key has more timers that are due")}
}

func (t *Task) watermarkOf(key []byte) int64 {
	if t.table == nil {
		return t.times.watermark
	}
	return max(t.times.watermark, t.table.KeyWatermark(key))
}

// hasDue reports whether the loaded key's next timer of a clock is to fire.
func (t *Task) hasDue(clock record.Clock, now int64) bool {
	timer, pending := t.frame.Earliest(clock)
	return pending && timer.Due <= now && t.config.Time.OnTimer != nil
}

// fireNext fires a key's next timer of a clock, if that is due. A firing has no
// offset and ignores fences: the timer's removal is in the same record as the
// handler's changes, so the table has both or neither.
func (t *Task) fireNext(key []byte, clock record.Clock, now int64) (fired bool, err error) {
	from, f := origin{t.timers, record.NoOffset}, &t.frame
	r := &record.Record{Key: key, Offset: from.offset}
	f.Reset(&t.timers.source, r, nil)
	if err := t.load(from, f); err != nil || !t.hasDue(clock, now) {
		return false, err
	}
	timer, _ := f.Earliest(clock)
	f.Firing, f.EventTime, f.Changed = &timer, timer.Due, true
	r.Timestamp = record.Time(timer.Due)
	r.Headers = []record.Header{{Key: record.IDHeader, Value: []byte(record.FiringName(record.FiringID(f.Key, timer)))}}
	f.Cancel(timer.Name)
	f.Loaded()
	if err := t.runTimed(t.config.Time.OnTimer, f); err != nil {
		err = t.decide(from, f, err)
		if _, again := IsLater(err); again {
			t.retry = &retry{key, clock, now}
		}
		if err != nil {
			return false, err
		}
	}
	t.timers.meter.Handled.Add(1)
	t.timers.attempts, t.timers.unavailableSince = 0, time.Time{}
	return true, t.apply(from, f)
}
