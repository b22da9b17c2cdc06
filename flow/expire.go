package flow

import (
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// Expire deletes a row once its key has had no event for d, by event time. Later stages, views and
// outputs see an ordinary deletion, and the key's next event starts anew. A backlog gives the same rows as a live run.
//
// Event time stands still while all sources are silent, unless the app has [App.AdvanceWhenIdle].
func Expire(d time.Duration) StageOption {
	return StageOption{func(s *stageSettings) { s.expireAfter = &d }}
}

const expiryTimer = "expire"

// An expiry stands before the handler of a stage that makes rows. A key's deadline is stored as the due time of its timer.
type expiry struct {
	in            inlet
	out           result
	after, lateBy int64
	apply         step // the stage's own handler
}

// addExpiry wraps the inlet's handler, so that must be bound first. The stage has no other timers. It returns nil if the rows stay.
func (in inlet) addExpiry(out result, options []StageOption) *expiry {
	s, handle := in.stage, in.handle
	after := s.settings(options).expireAfter
	if after == nil {
		return nil
	}
	e := &expiry{
		in: in, out: out, after: s.millis("time for Expire", *after, time.Millisecond), lateBy: s.lateBy.Milliseconds(),
		apply: func(f *frame.Frame, m message) { f.Fail(handle(f, nil, m)) },
	}
	s.datesAhead = *after
	s.keeps += " with Expire" // the rows of a version without it have no timers
	s.gathers, s.overwrites, s.room = true, false, s.room.Within(record.EndlessRoom)
	s.awaited, s.onTimer = true, onFiring(func(f *frame.Frame) { e.delete(f, f.Firing.Due-e.lateBy) })
	return e
}

func (e *expiry) deadline(f *frame.Frame) (at int64, found bool) {
	timer, found := f.Timer(expiryTimer)
	return timer.Due - e.lateBy, found
}

// extend notes that the key has had an event.
func (e *expiry) extend(f *frame.Frame, at int64) {
	deadline, found := e.deadline(f)
	if !found || deadline < at+e.after {
		setEventTimer(f, expiryTimer, at+e.after+e.lateBy)
	}
	f.Late = f.Late || !found && at+e.after+e.lateBy <= f.Watermark // its row goes at once
}

// delete gives the deletion the deadline as its event time.
func (e *expiry) delete(f *frame.Frame, deadline int64) {
	eventTime := f.EventTime
	f.EventTime = deadline
	e.out.delete(f)
	f.EventTime = eventTime
	f.Fail(f.CancelTimer(expiryTimer))
}

// expireLatest is for a stage whose row is one of its messages. That row is the same in whichever order they meet its deadline.
func (in inlet) expireLatest(out result, options []StageOption) result {
	e := in.addExpiry(out, options)
	if e == nil {
		return out
	}
	in.bind(func(f *frame.Frame, m message) {
		if !m.deleted && !in.stage.hasEventTime(f) {
			return
		}
		if deadline, found := e.deadline(f); found && deadline <= f.EventTime { // the watermark trails
			e.delete(f, deadline)
		}
		if e.apply(f, m); f.State == nil {
			f.Fail(f.CancelTimer(expiryTimer))
		} else if !m.deleted {
			e.extend(f, f.EventTime)
		}
	})
	return out
}
