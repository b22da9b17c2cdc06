package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// A firing is a key's timer that is to be tried again.
type firing struct {
	key   []byte
	clock record.Clock
	now   int64
}

// wallTime returns how far the wall clock has come for timers.
func (t *task) wallTime() int64 { return t.wall.read(t.through) }

// sawInputs takes the ends that the wall clock waits for. A batch input's messages change no key, and may wait for long.
func (t *task) sawInputs(at time.Time, ends []int64) {
	if t.table == nil {
		return
	}
	ends = slices.Clone(ends)
	for i, in := range t.inputs {
		if in.Batch != nil {
			ends[i] = 0
		}
	}
	t.wallTime() // drops the ends that are reached
	t.wall.see(at, ends)
}

// awaitsEnds reports, once, that a wall-clock timer has come due and needs an [InputsSeen].
func (t *task) awaitsEnds() bool {
	return t.table != nil && t.wall.ask(t.table.Earliest(record.WallClock), t.config.Now().UnixMilli())
}

// nextFiring returns how long it is until a wall-clock timer is due, but no more than limit.
func (t *task) nextFiring(limit time.Duration) time.Duration {
	if t.table == nil {
		return limit
	}
	due := t.table.Earliest(record.WallClock)
	if due <= t.wall.askedAt && due > t.wallTime() { // the ends, or the messages before them, will wake the partition
		return limit
	}
	if wait := due - t.config.Now().UnixMilli(); wait <= limit.Milliseconds() {
		return min(time.Duration(max(wait, 1))*time.Millisecond, limit)
	}
	return limit
}

// fire attends to the keys whose timers or expiry are due, until it is interrupted.
// Its errors are those of [task.handle].
func (t *task) fire() (worked, unfinished bool, err error) {
	t.followSenders()
	if t.table == nil {
		return false, false, nil
	}
	defer t.noteTimes()
	if f := t.retryFiring; f != nil {
		t.retryFiring = nil
		_, err := t.fireNext(f.key, f.clock, f.now)
		return true, true, err
	}
	for n := 0; n < maxRun && (n == 0 || !t.interrupted()); n++ {
		wall, err := t.step(record.WallClock)
		if err != nil {
			return true, true, err
		}
		event, err := t.step(record.EventClock)
		if err != nil || !wall && !event {
			return worked, false, err
		}
		worked = true
	}
	return worked, true, nil
}

// step attends to a clock's next key, and reports whether one was due.
func (t *task) step(clock record.Clock) (due bool, err error) {
	now := t.times.watermark
	if clock == record.WallClock && t.table.Earliest(clock) != record.Never {
		now = t.wallTime()
	}
	key, due, err := t.table.NextDue(clock, now)
	if !due {
		return false, err
	}
	fired, err := t.fireNext([]byte(key), clock, now)
	if !fired && err == nil {
		t.table.Attended(clock)
	}
	return true, err
}

// fireBefore fires a key's due event timers ahead of its next message. So what a
// key goes through does not depend on when the index is read.
func (t *task) fireBefore(key []byte) error {
	for range maxRun {
		if fired, err := t.fireNext(key, record.EventClock, t.watermarkOf(key)); !fired || err != nil {
			return err
		}
		if t.interrupted() {
			break
		}
	}
	return &later{err: errors.New("the key has more timers that are due")}
}

func (t *task) watermarkOf(key []byte) int64 {
	if t.table == nil {
		return t.times.watermark
	}
	return max(t.times.watermark, t.table.KeyWatermark(key))
}

// hasDue reports whether the loaded key's next timer of a clock is to fire.
func (t *task) hasDue(clock record.Clock, now int64) bool {
	timer, pending := t.frame.Earliest(clock)
	return pending && timer.Due <= now && t.config.Plan.Time.OnTimer != nil
}

// fireNext fires a key's next timer of a clock, if that is due. A firing has no
// offset and ignores fences: the timer's removal is in the same record as the
// handler's changes, so the table has both or neither.
func (t *task) fireNext(key []byte, clock record.Clock, now int64) (fired bool, err error) {
	from, f := origin{t.timers, record.NoOffset}, &t.frame
	r := &record.Record{Key: key, Offset: from.offset}
	f.Reset(&t.timers.partition, r, nil)
	if err := t.load(from, f); err != nil {
		return false, err
	}
	if clock == record.WallClock {
		// load reads the clock anew, and the index will not name the key again.
		if err := t.expire(f, now); err != nil {
			return false, err
		}
	}
	if !t.hasDue(clock, now) {
		return false, nil
	}
	timer, _ := f.Earliest(clock)
	if clock == record.WallClock {
		if stored, err := t.isStored(f.Key, timer, now); !stored {
			return false, err // the index names the key again once it is
		}
	}
	t.arrive(r)
	f.Firing, f.EventTime, f.Changed = &timer, timer.Due, true
	r.Timestamp = record.Time(timer.Due)
	r.Headers = []record.Header{{Key: record.IDHeader, Value: []byte(record.FiringName(record.FiringID(f.Key, timer)))}}
	f.Cancel(timer.Name)
	f.Loaded()
	if err := t.runTimed(t.config.Plan.Time.OnTimer, f); err != nil {
		err = t.decide(from, f, err)
		if _, again := asLater(err); again {
			t.retryFiring = &firing{key, clock, now}
		}
		if err != nil {
			return false, err
		}
	}
	t.timers.succeeded()
	return true, t.apply(from, f)
}

// isStored reports whether a wall-clock timer would survive a crash. Otherwise a
// replay would set it anew by another reading of the clock, and fire it under another id.
func (t *task) isStored(key string, timer record.Timer, now int64) (bool, error) {
	row, err := localstore.Partition{Store: t.config.Store, Number: t.config.Partition}.Get(key)
	if err != nil {
		return false, err
	}
	metadata, err := record.ParseKeyMetadata(row.KeyMetadata)
	stored, found := metadata.Timer(timer.Name)
	if stored == timer || !found || stored.Due > now {
		return stored == timer, err
	}
	// It has been set again since it was due. If every message does that, it is never stored as it stands.
	// If its own firing did, the wait slows a periodic timer, which only ids that a receiver drops by are worth.
	targets := &t.config.Targets
	repeatsAreDropped := t.repeatsOutputs() && (targets.IDs || targets.Loop != "")
	return stored.Cause != timer.Cause || !repeatsAreDropped, err
}

// expire deletes the loaded key's value and entries if their time has come, whatever becomes of the message.
func (t *task) expire(f *frame.Frame, now int64) (err error) {
	changed := f.Expires != 0 && f.Expires <= now
	if changed {
		f.State, f.Expires = nil, 0
		f.Collections.DropPartsOfValue()
	}
	if f.Collections != nil {
		f.WallTime = now
		changed = f.Collections.Expire(now, t.headLimit()/2, f.RoomForCollections()) || changed
		err = f.Collections.Err()
	}
	if err != nil {
		t.fail(err) // what was removed may be wrong, and must never be logged
	} else if changed {
		t.table.Put(f.Key, f.State, &f.KeyMetadata)
	}
	return err
}
