package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
)

// liveAge is how old an event may be, and count as live.
const liveAge = time.Minute

// An expiringSum is the expiry of a stage whose row sums up its events. Suppose that a key has had an event on day 1, and rows
// last 30 days. If day 40 comes next, the row must go first, unless a slower partition still has day 20. Only the watermark
// can tell, so day 40 waits for it.
//
// Invariant: an event that is not late, and comes before the key's deadline, belongs to the present row.
type expiringSum struct {
	*expiry
	waiting *queue
}

// expireSums is [inlet.expireLatest] for such a stage.
func (in inlet) expireSums(out result, options []StageOption) result {
	s, base := in.stage, in.addExpiry(out, options)
	if base == nil {
		return out
	}
	e, onDeadline := expiringSum{base, s.keepQueue()}, s.onTimer
	e.waiting.dueAt, e.waiting.release = e.dueAt, e.release
	in.bind(e.onEvent)
	s.onTimer = func(f *frame.Frame, middleware []goka.Middleware) error {
		if isQueueTimer(f.Firing.Name) {
			return e.waiting.onTimer(f, middleware)
		}
		err := onDeadline(f, middleware)
		e.waiting.schedule(f)
		return err
	}
	return out
}

func (e expiringSum) onEvent(f *frame.Frame, m message) {
	if !e.in.stage.hasEventTime(f) {
		return
	}
	at := f.EventTime
	// It stays behind those that wait for the same row, so that events which are out of order keep the order of their arrival.
	switch before, follows := e.waiting.lastBefore(f, at+e.after); {
	case follows && before.at() > at:
		e.waiting.add(f, at, nil)
		e.waiting.add(f, before.at(), heldOf(f).encode())
	case follows || !e.knowsRowOf(f, at):
		e.waiting.add(f, at, heldOf(f).encode())
	default: // all that wait are beyond its reach
		e.apply(f, m)
		e.extend(f, at)
		if f.Collections == nil {
			return
		}
	}
	e.waiting.schedule(f)
}

// knowsRowOf reports whether no deadline can fall between an event and the others of the present row, or those that are yet to come.
func (e expiringSum) knowsRowOf(f *frame.Frame, at int64) bool {
	if deadline, found := e.deadline(f); found {
		return at < deadline
	}
	if f.Watermark == 0 { // a new app has none while a partition is empty, and must not keep live events waiting for that
		return f.Input.Now().Sub(time.UnixMilli(at)).Abs() < liveAge
	}
	return at-e.after+e.lateBy < f.Watermark
}

func (e expiringSum) dueAt(f *frame.Frame, at int64) int64 {
	timer, found := e.timer(f)
	switch deadline := deadlineOf(timer); {
	case !found:
		return at - e.after + e.lateBy + 1
	case at < deadline:
		return min(f.Watermark, at+e.lateBy)
	default:
		return timer.Due // the expiry fires first, by its name
	}
}

func (e expiringSum) release(f *frame.Frame, entry queued) {
	if len(entry.value) > 0 {
		e.in.replay(f, e.apply)
	}
	e.extend(f, entry.at())
}
