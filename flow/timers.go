package flow

import (
	"fmt"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
)

// The operators that work on a frame keep times as it does, in Unix milliseconds.

// millis refuses a stage's duration if it is less than least.
func (s *stage) millis(what string, d, least time.Duration) int64 {
	s.app.require(d >= least, "stage %s: the %s is %s, and must be at least %s", s.name, what, d, least)
	return d.Milliseconds()
}

// hasEventTime fails the message at hand if it has none.
func (s *stage) hasEventTime(f *frame.Frame) bool {
	if f.EventTime == 0 {
		f.Fail(fmt.Errorf("flow: the message has no event time, which stage %s needs", s.name))
	}
	return f.EventTime != 0
}

func setEventTimer(f *frame.Frame, name string, due int64) {
	f.Fail(f.SetTimer(name, record.EventClock, time.UnixMilli(max(due, 1))))
}

// A firingHandler is that of a stage's timers.
type firingHandler = func(*frame.Frame, []goka.Middleware) error

// onFiring returns one that needs no context.
func onFiring(handle func(*frame.Frame)) firingHandler {
	return func(f *frame.Frame, middleware []goka.Middleware) error {
		if len(middleware) > 0 {
			return handlers.RunOnFrame(f, middleware, func() { handle(f) })
		}
		handle(f)
		return nil
	}
}
