package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/goka/goka/internal/record"
)

// timers is what a node with a table needs for its firings and expiry. The timers themselves are in the table.
type timers struct {
	input   *input // what firings are blamed on
	wall    wallClock
	awaited []*input // the feeds that the wall clock waits for
}

// A firing is a key whose due timers go before all else.
type firing struct {
	node  *node
	key   []byte
	clock record.Clock
	now   int64
}

// sawInputs takes the ends that the wall clocks wait for.
func (t *task) sawInputs(at time.Time, ends []int64) {
	for _, table := range t.tables {
		timers, awaited := &table.node.timers, make([]int64, len(ends))
		for _, in := range timers.awaited {
			awaited[in.feed] = ends[in.feed]
		}
		timers.wall.read(t.through) // drops the ends that are reached
		timers.wall.see(at, awaited)
	}
}

// awaitsEnds reports, once, that a wall-clock timer has come due and needs an [InputsSeen].
func (t *task) awaitsEnds() (awaits bool) {
	now := t.config.Now().UnixMilli()
	for _, table := range t.tables {
		awaits = table.node.timers.wall.ask(table.Earliest(record.WallClock), now) || awaits
	}
	return awaits
}

// nextFiring returns how long it is until a wall-clock timer is due, but no more than limit.
func (t *task) nextFiring(limit time.Duration) time.Duration {
	for _, table := range t.tables {
		timers, due := &table.node.timers, table.Earliest(record.WallClock)
		if due == record.Never || due <= timers.wall.askedAt && due > timers.wall.read(t.through) || t.waitsForInbox(timers.input) {
			continue // the ends, or the messages before them, will wake the partition
		}
		if wait := due - t.config.Now().UnixMilli(); wait <= limit.Milliseconds() {
			limit = min(time.Duration(max(wait, 1))*time.Millisecond, limit)
		}
	}
	return limit
}

// fire attends to the keys whose timers or expiry are due, until it is interrupted.
// Its errors are those of [task.handle].
func (t *task) fire() (worked, unfinished bool, err error) {
	if f := t.retry.firing; f != nil {
		t.retry.firing = nil
		if f.clock == record.EventClock {
			return true, false, t.fireBefore(f.node, f.key)
		}
		_, err := t.fireNext(f.node, f.key, f.clock, f.now)
		return true, true, err
	}
	for _, n := range t.nodes {
		t.updateTime(n)
		if n.table == nil || t.waitsForInbox(n.timers.input) {
			continue
		}
		if worked && t.blocked() {
			return true, true, nil
		}
		fired, more, err := t.fireRun(n)
		if worked, unfinished = worked || fired, unfinished || more; err != nil {
			return true, true, err
		}
		t.updateTime(n)
	}
	return worked, unfinished, nil
}

func (t *task) fireRun(n *node) (worked, unfinished bool, err error) {
	for i := 0; i < maxRun && (i == 0 || !t.interrupted()); i++ {
		wall, err := t.attendNext(n, record.WallClock)
		if err != nil {
			return true, true, err
		}
		event, err := t.attendNext(n, record.EventClock)
		if err != nil || !wall && !event {
			return worked, false, err
		}
		worked = true
	}
	return worked, true, nil
}

// attendNext attends to a clock's next key, and reports whether one was due.
func (t *task) attendNext(n *node, clock record.Clock) (due bool, err error) {
	now := n.clock.Watermark()
	if clock == record.WallClock && n.table.Earliest(clock) != record.Never {
		now = n.timers.wall.read(t.through)
	}
	key, due, err := n.table.NextDue(clock, now)
	if !due {
		return false, err
	}
	fired, err := t.fireNext(n, []byte(key), clock, now)
	if !fired && err == nil {
		n.table.Attended(clock)
	}
	return true, err
}

// fireBefore fires a key's due event timers ahead of its next message. So what a
// key goes through does not depend on when the index is read.
func (t *task) fireBefore(n *node, key []byte) error {
	for range maxRun {
		if fired, err := t.fireNext(n, key, record.EventClock, n.watermarkOf(key)); !fired || err != nil {
			return err
		}
		if t.interrupted() {
			break
		}
	}
	return &later{err: errors.New("the key has more timers that are due")}
}

// hasDue reports whether the loaded key's next timer of a clock is to fire.
func (n *node) hasDue(clock record.Clock, now int64) bool {
	timer, pending := n.frame.Earliest(clock)
	return pending && timer.Due <= now && n.OnTimer != nil
}

func (n *node) hasDueEventTimer() bool {
	return len(n.frame.Timers) > 0 && n.hasDue(record.EventClock, n.frame.Watermark)
}

// fireNext fires a key's next timer of a clock, if that is due. A firing begins a unit. It has no offset and ignores
// fences: the timer's removal is in the same record as the handler's changes, so the table has both or neither.
func (t *task) fireNext(n *node, key []byte, clock record.Clock, now int64) (fired bool, err error) {
	from, f := origin{input: n.timers.input, offset: record.NoOffset}, &n.frame
	r := &record.Record{Key: key, Offset: from.offset}
	f.Reset(&from.input.partition, r, nil)
	if err := t.load(n); err != nil {
		return false, err
	}
	if clock == record.WallClock {
		// load reads the clock anew, and the index will not name the key again.
		if err := t.expire(n, now); err != nil {
			return false, err
		}
	} else if due := f.Winners.Due(); due != 0 && due <= now {
		f.Winners = f.Winners.After(now)
		n.table.put(f.Key, &f.Keyed) // which notes its timers: the index has had only this time for the key
	}
	if !n.hasDue(clock, now) {
		return false, nil
	}
	timer, _ := f.Earliest(clock)
	if clock == record.WallClock {
		if stored, err := t.isStored(n, timer, now); !stored {
			return false, err // the index names the key again once it is
		}
	}
	t.ledger.arrive(r)
	f.Firing, f.EventTime, f.Changed = &timer, timer.Due, true
	r.Timestamp = record.Time(timer.Due)
	r.Headers = []record.Header{{Key: record.IDHeader, Value: []byte(record.FiringName(record.FiringID(f.Key, timer)))}}
	f.Cancel(timer.Name)
	f.Loaded()
	err = t.conclude(from, t.runTimed(n.OnTimer, f))
	if _, again := asLater(err); again {
		t.retry.firing = cmp.Or(t.retry.firing, &firing{n, key, clock, now}) // or else the index names it again
	}
	return err == nil, err
}

// isStored reports whether the loaded key's wall-clock timer would survive a crash. Otherwise a
// replay would set it anew by another reading of the clock, and fire it under another id.
func (t *task) isStored(n *node, timer record.Timer, now int64) (bool, error) {
	if n.table.IsStored(n.frame.Record.Key) {
		return true, nil
	}
	row, err := n.table.stored.Get(n.frame.Key)
	if err != nil {
		return false, err
	}
	metadata, err := record.ParseKeyMetadata(row.KeyMetadata)
	stored, found := metadata.Timer(timer.Name)
	if stored == timer || !found || stored.Due > now {
		return stored == timer, err
	}
	// It has been set again since it was due. If every message does that, it is never stored as it stands.
	// If its own firing did, the wait slows a periodic timer, which is worth it only where a receiver drops repeats by their ids.
	repeatsAreDropped := t.repeatsOutputs() && (n.IDs || n.Loop != "")
	return stored.Cause != timer.Cause || !repeatsAreDropped, err
}

// expire deletes the loaded key's value and entries if their time has come, whatever becomes of the message.
func (t *task) expire(n *node, now int64) (err error) {
	f := &n.frame
	changed := f.Expires != 0 && f.Expires <= now
	if changed {
		f.State, f.Expires = nil, 0
		f.Collections.DropPartsOfValue()
	}
	if f.Collections != nil {
		f.WallTime = now
		changed = f.Collections.Expire(now, t.memory.headLimit(n.table)/2, f.RoomForCollections()) || changed
		err = f.Collections.Err()
	}
	if err != nil {
		t.failure.set(err) // what was removed may be wrong, and must never be logged
	} else if changed {
		n.table.Put(f.Key, f.State, &f.KeyMetadata)
	}
	return err
}
