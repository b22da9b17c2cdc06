package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Throttle is a stage that passes on at most one change for each key and interval, by the wall clock. A key's first
// change starts the interval, and at its end the latest is passed on, be it a row or a deletion.
func (t *Table[T]) Throttle(name string, interval time.Duration) *Table[T] {
	return tableOf[T](t.outlet.throttle(name, interval))
}

const intervalTimer = "interval"

func (o *outlet) throttle(name string, interval time.Duration) result {
	s := newStage(o.app, name, "Throttle", o.describeRows())
	s.keeps += topology.Delays
	s.sight = hidesAll
	s.millis("interval", interval, time.Millisecond)
	in := s.takeTable("in", o)
	out := s.result(o.format, in)
	in.storedRow = func(f *frame.Frame) []byte {
		if f.Waiting == nil {
			return f.State
		}
		waiting, err := parseHeld(f.Waiting)
		f.Fail(err)
		return waiting.value
	}
	in.bind(func(f *frame.Frame, m message) {
		change := heldOf(f)
		change.value = m.encoded // which is a former row, if the record has only cleared up what hid that
		f.Waiting, f.Changed = change.encode(), true
		f.Fail(f.Fits())
		if _, running := f.Timer(intervalTimer); !running {
			f.Fail(f.SetTimer(intervalTimer, record.WallClock, f.Input.Now().Add(interval)))
		}
	})

	passOn := onFiring(func(f *frame.Frame) {
		in.replay(f, func(f *frame.Frame, m message) {
			setState(f, m.encoded)
			out.push(f, m) // also the deletion of a row that is not here, since an output may have it from before this stage
		})
	})
	s.room = record.EndlessRoom
	s.onTimer = func(f *frame.Frame, middleware []goka.Middleware) error {
		stored := f.Waiting
		if f.Waiting = nil; stored == nil || !resume(f, stored) {
			return nil
		}
		f.EventTime = max(f.EventTime, f.Watermark-s.lateBy.Milliseconds()) // event time has not waited for it
		return passOn(f, middleware)
	}
	return out
}
