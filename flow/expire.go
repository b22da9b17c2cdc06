package flow

import (
	"strconv"
	"strings"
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

// expiryTimer is followed by how long after the deadline it is due, if at all, since a deploy may change that.
const expiryTimer = "expire"

// An expiry stands before the handler of a stage that makes rows. A key's deadline is stored only as its timer.
type expiry struct {
	in            inlet
	out           result
	after, lateBy int64
	timerName     string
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
		in: in, out: out, after: s.millis("time for Expire", *after, time.Millisecond), lateBy: s.allowForEarlier().Milliseconds(),
		apply: func(f *frame.Frame, m message) { f.Fail(handle(f, nil, m)) },
	}
	if e.timerName = expiryTimer; e.lateBy > 0 {
		e.timerName += " " + strconv.FormatInt(e.lateBy, 10)
	}
	s.datesAhead, s.sight, in.mayMerge = *after, seesEach, nil
	s.keeps += " with Expire" // the rows of a version without it have no timers
	s.gathers, s.overwrites, s.room = true, false, s.room.Within(record.EndlessRoom)
	s.expires, s.awaited, s.onTimer = true, true, onFiring(e.onTimer)
	return e
}

func (e *expiry) timer(f *frame.Frame) (_ record.Timer, found bool) {
	for _, timer := range f.Timers {
		if strings.HasPrefix(timer.Name, expiryTimer) {
			return timer, true
		}
	}
	return record.Timer{}, false
}

func deadlineOf(timer record.Timer) int64 {
	_, number, found := strings.Cut(timer.Name, " ")
	if !found {
		return timer.Due
	}
	lateBy, _ := strconv.ParseInt(number, 10, 64) // this stage has written it
	return timer.Due - lateBy
}

func (e *expiry) deadline(f *frame.Frame) (at int64, found bool) {
	timer, found := e.timer(f)
	return deadlineOf(timer), found
}

func (e *expiry) setDeadline(f *frame.Frame, at int64) {
	if timer, found := e.timer(f); found && timer.Name != e.timerName {
		e.cancel(f)
	}
	setEventTimer(f, e.timerName, at+e.lateBy)
}

func (e *expiry) cancel(f *frame.Frame) {
	if timer, found := e.timer(f); found {
		f.Fail(f.CancelTimer(timer.Name))
	}
}

func (e *expiry) onTimer(f *frame.Frame) {
	if deadline := deadlineOf(*f.Firing); deadline+e.lateBy > f.Firing.Due { // earlier stages now hold events back for longer
		e.setDeadline(f, deadline)
	} else {
		e.delete(f, deadline)
	}
}

// extend notes that the key has had an event.
func (e *expiry) extend(f *frame.Frame, at int64) {
	deadline, found := e.deadline(f)
	if !found || deadline < at+e.after {
		e.setDeadline(f, at+e.after)
	}
	f.Late = f.Late || !found && at+e.after+e.lateBy <= f.Watermark // its row goes at once
}

// delete gives the deletion the deadline as its event time.
func (e *expiry) delete(f *frame.Frame, deadline int64) {
	eventTime := f.EventTime
	f.EventTime = deadline
	e.out.delete(f)
	f.EventTime = eventTime
	e.cancel(f)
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
			e.cancel(f)
		} else if !m.deleted {
			e.extend(f, f.EventTime)
		}
	})
	return out
}
