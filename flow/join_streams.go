package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/window"
)

// Within says which events of two streams are partners, if they have the same key. It goes by Before and After, by Windows, or by Retention.
type Within struct {
	// A right event is a left one's partner if it is at most Before earlier, and at most After later.
	Before, After time.Duration

	// Windows makes partners of the events in one tumbling or calendar window.
	Windows window.Windows

	// Retention is for partners that may come in any order and at any time. Each event is kept for that much
	// event time, so it meets those that are no further from it. A deploy may change that of an inner join.
	Retention time.Duration

	// Grace is how far behind the watermark an event may be, or with Windows its window's end,
	// and still meet all its partners. Beyond that it meets those that are still stored.
	Grace time.Duration
}

func (w Within) byWindows() bool { return w.Windows != window.Windows{} }

// describe returns what a deploy must not change. Under another retention, a left or outer join would misjudge which stored events have met a partner.
func (w Within) describe(kind joinKind) string {
	switch {
	case w.byWindows():
		return w.Windows.String()
	case w.Retention != 0 && kind == inner:
		return "a retention"
	case w.Retention != 0:
		return "a retention of " + w.Retention.String()
	}
	return w.Before.String() + ", " + w.After.String()
}

// applyRetention returns the same partners by Before and After. To meet whatever is still stored would make results depend on the pace of a run.
func (w Within) applyRetention(s *stage) Within {
	if w.Retention == 0 {
		return w
	}
	s.app.require(w.Before == 0 && w.After == 0 && !w.byWindows(), "stage %s: a join with a Retention takes no Before, After or Windows", s.name)
	s.app.require(w.Retention > 0 && w.Retention%time.Millisecond == 0, "stage %s: Retention is %s, and must be a positive number of whole milliseconds", s.name, w.Retention)
	retention := max(w.Retention.Truncate(time.Millisecond), 0) // or the joiner would blame other fields too
	return Within{Before: retention, After: retention, Grace: w.Grace}
}

// JoinStreams is a stage with a result for each pair of partners, which has the later one's event time.
func JoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreams(name, left.outlet, right.outlet, within, innerJoiner(combine, c))}
}

// LeftJoinStreams is [JoinStreams], and also has a result for each left event that can no longer find a partner. combine is then given nil.
// That result has the event's own time, or in a join by window the window's last millisecond.
func LeftJoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreams(name, left.outlet, right.outlet, within, leftJoiner(combine, c))}
}

// OuterJoinStreams is [LeftJoinStreams] for the events of both sides.
func OuterJoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(*L, *R) T, c codec.Codec[T]) *Stream[T] {
	return &Stream[T]{joinStreams(name, left.outlet, right.outlet, within, outerJoiner(combine, c))}
}

func joinStreams(name string, l, r *outlet, within Within, j joiner) *outlet {
	l.needs(j.given)
	s := newStage(l.app, name, string(j.kind)+"Streams", within.describe(j.kind), l.format.description, r.format.description)
	within = within.applyRetention(s)
	lefts, rights := s.takeStream("left", l), s.takeStream("right", r)
	if within.Grace >= 0 {
		within.Grace += s.allowForEarlier()
	}
	s.lateBy, s.datesAhead = within.Grace, within.Windows.EndWithin()
	if j.kind != inner && !within.byWindows() { // an event is known to have no partner only when its time is long past
		s.lateBy += max(within.Before, within.After) + time.Millisecond
	}
	out := newOutlet(s.provenance(lefts, rights).with(edge{fansOut: true}), j.format)

	// A missing event is zero.
	push := func(e goka.Event, leftEvent, rightEvent dated) error {
		at := rightEvent.at
		if leftEvent.at.After(at) {
			at = leftEvent.at
		}
		if leftEvent.encoded == nil || rightEvent.encoded == nil {
			if span, ok := within.Windows.SpanOf(at); ok { // as for a final result, so a later window need not wait a whole one longer
				at = span.End.Add(-time.Millisecond)
			}
		}
		frame.Use(e, "Emit", func(f *frame.Frame) error {
			leftSide, hasLeft := leftEvent.side(f, l.format)
			if rightSide, hasRight := rightEvent.side(f, r.format); hasLeft && hasRight {
				out.push(f, message{key: f.Key, at: at}.withValue(j.combine(leftSide, rightSide)))
			}
			return nil
		})
		return nil
	}
	spec := window.Join[dated, dated]{Before: within.Before, After: within.After, Windows: within.Windows, Grace: within.Grace, OnMatch: push}
	if j.kind != inner {
		spec.OnUnmatchedLeft = func(e goka.Event, event dated) error { return push(e, event, dated{}) }
	}
	if j.kind == outer {
		spec.OnUnmatchedRight = func(e goka.Event, event dated) error { return push(e, dated{}, event) }
	}

	spec.ReportAllUnmatched = true
	buffers, err := window.NewJoiner(spec)
	s.app.require(err == nil, "stage %s: %w", name, err)
	if err == nil {
		s.room = frame.RoomOf(buffers)
	}
	state := window.JoinCodec(datedCodec{}, datedCodec{})
	bindContext(lefts, state, func(ctx *goka.Context[window.JoinState[dated, dated]], m message) error {
		offerRun(lefts, ctx, datedOf)
		return buffers.OnLeft(ctx, datedOf(m))
	})
	bindContext(rights, state, func(ctx *goka.Context[window.JoinState[dated, dated]], m message) error {
		offerRun(rights, ctx, datedOf)
		return buffers.OnRight(ctx, datedOf(m))
	})
	bindTimers(s, state, buffers.OnTimer)
	lefts.takeRunsWithAllResults()
	rights.takeRunsWithAllResults()
	return out
}

func datedOf(m message) dated { return dated{m.at, m.encoded, m.value} }

func (d dated) side(f *frame.Frame, c *format) (_ side, ok bool) {
	if d.value != nil {
		return side{d.value, true}, true
	}
	return c.storedSide(f, d.encoded)
}
