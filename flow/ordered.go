package flow

import (
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Ordered is a stage that passes on each key's events in the order of their event times, and ties in the order of
// their arrival. An event waits until the watermark is grace past it. One that comes later than that is counted, and goes to late.
func (s *Stream[T]) Ordered(name string, grace time.Duration) (inOrder, late *Stream[T]) {
	sorted, others := s.outlet.ordered(name, grace, maxQueued)
	return &Stream[T]{sorted}, &Stream[T]{others}
}

func (o *outlet) ordered(name string, grace time.Duration, limit int64) (sorted, late *outlet) {
	s := newStage(o.app, name, "Ordered", o.format.description)
	s.keeps += topology.Delays
	in := s.takeStream("in", o)
	rule := record.WindowRule{Windows: "Ordered", Grace: s.millis("grace", grace, 0) + s.allowForEarlier().Milliseconds()}
	s.lateBy, s.awaited, in.relays = s.lateBy+grace, true, true // the late ones are relayed
	sorted, late = newOutlet(s.provenance(in), o.format), newOutlet(s.provenance(in).along("late"), o.format)

	waiting := s.keepQueue()
	waiting.limit, s.onTimer = limit, waiting.onTimer
	waiting.dueAt = func(_ *frame.Frame, at int64) int64 { return at + rule.Grace }
	waiting.release = func(f *frame.Frame, _ queued) { in.replay(f, sorted.push) }
	in.bind(func(f *frame.Frame, m message) {
		if !s.hasEventTime(f) {
			return
		}
		// The horizon keeps the order through a deploy that raises the grace.
		if f.Late = f.EventTime < max(f.Watermark-rule.Grace, f.ClosedWindows(rule).Horizon); f.Late {
			late.push(f, m)
			return
		}
		waiting.add(f, f.EventTime, heldOf(f).encode())
		if next, pending := f.Earliest(record.EventClock); !pending || f.EventTime+rule.Grace < next.Due {
			waiting.schedule(f)
		}
	})
	return sorted, late
}
