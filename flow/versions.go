package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// versions are the rows that each key of a table has had. The key's value is the latest. Each earlier one
// is an entry under the time at which it ended, so a key that has not changed lately needs no entry at all.
//
// Invariant: the version of some time is that of the first entry after it, or else the key's value.
type versions struct {
	ended keptMap

	keptFor    int64 // how many milliseconds behind the stream
	stall      int64 // how far an idle stream's time is taken to be behind the wall clock
	knowsStart bool  // a key has no row before its first version, which otherwise reaches back without end

	mayHoldBack bool  // an earlier stage may still have old events when the stream is idle
	heldAhead   int64 // how far after the watermark those can be dated
}

// A version's row is nil if the key had none, or if it is forgotten.
type version struct {
	end       int64
	row       []byte
	forgotten bool
}

// The timer that drops a key's versions goes by the wall clock, since the stream's time may stand still.
// It allows for a watermark that trails, and looks less often while it finds nothing to drop.
const (
	pruneTimer             = "prune"
	pruneSlack, pruneAgain = time.Minute, 15 * time.Minute
)

// keepVersions has a stage keep them for the events of an outlet, which may be up to v.keptFor milliseconds out of order.
func (s *stage) keepVersions(events *outlet, v versions) versions {
	v.ended, v.keptFor = s.keepCollection("versions", collections.TimeMap), v.keptFor+events.lateBy.Milliseconds()
	events.follows(func(in *input) bool {
		if from := in.stage; from.awaited || from.patient || from.onTimer != nil && !from.onlyTidies && !in.relays {
			v.mayHoldBack, v.heldAhead = true, v.heldAhead+from.datesAhead.Milliseconds()
		}
		return false // so that it sees them all
	})
	s.gathers, s.onlyTidies, s.allowance = true, true, events.lateBy
	s.onTimer = func(f *frame.Frame, _ []goka.Middleware) error { // none of the user's code runs, so that no policy can drop the timer
		if f.Firing.Name == forgetTimer {
			f.Winners = f.Winners.After(f.Firing.Due)
		} else {
			v.prune(f)
		}
		return nil
	}
	return v
}

func timeKey(ms int64) string { return collections.TimeKey(time.UnixMilli(ms)) }

func endingAfter(at int64) collections.Keys {
	return collections.Keys{From: timeKey(at + 1), Unbounded: true}
}

func endedBy(at int64) collections.Keys { return collections.Keys{To: timeKey(at + 1)} }

// find returns the first or last of some versions that have ended.
func (v versions) find(f *frame.Frame, keys collections.Keys, backward bool) (ended version, found bool) {
	key, value, found := v.ended.first(f, keys, backward)
	if found {
		ended, found = parseStored(f, value, parseVersion)
		ended.end = collections.KeyTime(key).UnixMilli()
	}
	return ended, found
}

func (v versions) at(f *frame.Frame, at int64) version {
	if f.Collections != nil { // which saves most keys the making of a range
		if ended, found := v.find(f, endingAfter(at), false); found {
			return ended
		}
	}
	return version{end: record.Never, row: f.State}
}

func (v versions) store(f *frame.Frame, ended version) {
	v.ended.change(f, func(c collections.Collection) { c.Put(timeKey(ended.end), ended.encode(), 0) })
}

// add makes a row or a deletion the latest version. That never begins before the one that it replaces, which would otherwise win for good.
func (v versions) add(f *frame.Frame, at int64, row []byte) {
	previous, hasEnded := v.find(f, collections.All, true)
	if f.State == nil && (row == nil || !hasEnded) { // nothing ends
		setState(f, row)
		return
	}
	if !hasEnded || at > previous.end {
		v.store(f, version{end: at, row: f.State})
	}
	setState(f, row)
	v.pruneLater(f, 0)
}

// insert puts a row or a deletion among the versions, where it is valid from its time until the next one's.
func (v versions) insert(f *frame.Frame, at int64, row []byte) {
	replaced := v.at(f, at)
	if f.Late = replaced.forgotten; f.Late {
		return
	}
	v.ended.change(f, func(c collections.Collection) {
		if c.Get(timeKey(at)) == nil { // or else the replaced one has the same time, and is gone
			c.Put(timeKey(at), replaced.encode(), 0)
		}
	})
	if replaced.end == record.Never {
		setState(f, row)
	} else {
		v.store(f, version{end: replaced.end, row: row})
	}
	v.pruneLater(f, 0)
}

// insertBesideTombstones is insert for rows that hold their time, which a tombstone cannot. That also deletes the rows that are dated
// ahead. A row that follows it, and is dated before it, takes its place if no other row lies between the two.
func (v versions) insertBesideTombstones(f *frame.Frame, at int64, row []byte) {
	replaced := v.at(f, at)
	hasLater := replaced.end != record.Never && !replaced.forgotten
	if hasLater && (row == nil || f.State == nil && v.at(f, replaced.end).end == record.Never) {
		v.ended.change(f, func(c collections.Collection) { c.DeleteRange(endingAfter(at)) })
		setState(f, replaced.row)
	}
	// A key's first change may be a tombstone that has overtaken its row.
	if _, hasEnded := v.find(f, collections.All, true); row != nil || replaced.row != nil || !hasEnded {
		v.insert(f, at, row)
	}
}

// insertOvertaken is insert for a change that was written before the key's latest, in another partition. That one was written at byTime.
func (v versions) insertOvertaken(f *frame.Frame, at int64, row []byte, byTime int64) {
	switch latest, _ := v.find(f, collections.All, true); {
	case f.State != nil && at == latest.end: // it would replace its own correction
	case f.State != nil || at < latest.end:
		v.insert(f, at, row)
	case at < byTime: // a tombstone has overtaken it, and has found nothing to end
		v.insert(f, byTime, nil)
		v.insert(f, at, row)
	}
}

// addOvertaken is add for a change that was written before the key's latest, in another partition. It updates what the winner says of the oldest.
func (v versions) addOvertaken(f *frame.Frame, at int64, row []byte, w *record.Winner) {
	switch firstRow := max(w.Since, w.RowsSince); {
	case at >= firstRow:
		if v.at(f, at).end != record.Never { // or else the stream has passed it
			v.insert(f, at, row)
		}
		return
	case row == nil:
		return
	case at >= w.Since:
		v.store(f, version{end: min(firstRow, w.Timestamp), row: row})
	default:
		v.store(f, version{end: w.Since, row: row})
		if w.RowsSince != 0 && w.RowsSince != record.Never {
			v.store(f, version{end: w.RowsSince})
		}
	}
	w.Since, w.RowsSince = at, 0
	v.pruneLater(f, 0)
}

// pruneLater sets the timer, unless it is set or the key has nothing to drop.
func (v versions) pruneLater(f *frame.Frame, atLeast time.Duration) {
	if _, pending := f.Timer(pruneTimer); pending {
		return
	}
	count := int64(0)
	v.ended.read(f, func(c collections.Collection) { count = c.Len() })
	if count > 1 || count == 1 && !v.keepsStart(f) {
		wait := max(v.keptFor+pruneSlack.Milliseconds(), atLeast.Milliseconds())
		f.Fail(f.SetTimer(pruneTimer, record.WallClock, time.UnixMilli(f.Input.Now().UnixMilli()+wait)))
	}
}

// keepsStart reports whether the key's value needs an entry that says when it began.
func (v versions) keepsStart(f *frame.Frame) bool { return v.knowsStart && f.State != nil }

// prune drops the versions that the stream has passed. The time of an idle stream goes by the wall clock.
func (v versions) prune(f *frame.Frame) {
	passed := f.Watermark
	if idle := f.IdleUntil() - v.stall; passed == 0 || !v.mayHoldBack {
		passed = max(passed, idle)
	} else {
		v.dropBetween(f, passed+v.heldAhead, idle-v.keptFor)
	}
	last, found := v.find(f, endedBy(passed-v.keptFor), true)
	if first, _ := v.find(f, collections.All, false); !found || first.end == last.end && last.forgotten && f.State != nil {
		v.pruneLater(f, pruneAgain)
		return
	}
	hasLater := false
	v.ended.change(f, func(c collections.Collection) {
		c.DeleteRange(endedBy(last.end))
		hasLater = c.Len() > 0
	})
	if v.knowsStart && hasLater || v.keepsStart(f) {
		v.store(f, version{end: last.end, forgotten: true})
	}
	v.pruneLater(f, 0)
}

// dropBetween drops the versions that are too new for the events that earlier stages hold, and too old for those that are yet to come.
func (v versions) dropBetween(f *frame.Frame, heldUpTo, comingFrom int64) {
	if comingFrom <= heldUpTo {
		return
	}
	needed, _ := v.find(f, endingAfter(heldUpTo), false)
	last, found := v.find(f, endedBy(comingFrom), true)
	if !found || last.end <= heldUpTo || last.end == needed.end || last.forgotten {
		return
	}
	v.ended.change(f, func(c collections.Collection) {
		c.DeleteRange(collections.Keys{From: timeKey(needed.end + 1), To: timeKey(last.end + 1)})
	})
	if v.knowsStart {
		v.store(f, version{end: last.end, forgotten: true})
	}
}
