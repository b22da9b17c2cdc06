package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/window"
)

// JoinStreamTable is a stage that joins each event with the row that its key has when it arrives.
// An event without a row gives no result, and a change of a row gives none either.
//
// When a partition starts, its events wait until the table has caught up with all that its sources hold.
func JoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return joinStreamTable(name, events, rows, innerJoiner(combine), c)
}

// LeftJoinStreamTable is [JoinStreamTable] with a result for each event. combine is given nil for a missing row.
func LeftJoinStreamTable[L, R, T any](name string, events *Stream[L], rows *Table[R], combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return joinStreamTable(name, events, rows, leftJoiner(combine), c)
}

func joinStreamTable[L, R, T any](name string, l *Stream[L], r *Table[R], j joiner[L, R, T], c codec.Codec[T]) *Stream[T] {
	l.node.needs(j.given)
	stage := newStage(l.node.app, name, r.node.codec, "JoinStreamTable", r.describe())
	events, rows := streamInbox(stage.stage, "left", l), tableInbox(stage.stage, "right", r)
	rows.goesFirst, stage.lateBy = true, l.node.lateBy
	out := newNode(stage.lineage(events.input), c)
	bind(stage, events, func(ctx *goka.Context[R], m message[L]) error {
		if result := j.join(&m.value, valueOf(ctx)); result != nil {
			out.push(ctx, withValue(m, *result))
		}
		return nil
	})
	bind(stage, rows, func(ctx *goka.Context[R], m message[R]) error {
		setRow(ctx, m.row())
		return nil
	})
	return &Stream[T]{out}
}

// Within says which events of two streams are partners, if they have the same key.
type Within struct {
	// A right event is a left one's partner if it is at most Before earlier, and at most After later.
	Before, After time.Duration

	// Grace is how far behind the watermark an event may be, and still meet all its partners. Beyond that it meets those that are still stored.
	Grace time.Duration
}

// JoinStreams is a stage with a result for each pair of partners, which has the later one's event time.
func JoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(L, R) T, c codec.Codec[T]) *Stream[T] {
	return joinStreams(name, left, right, within, innerJoiner(combine), c)
}

// LeftJoinStreams is [JoinStreams], and also has a result for each left event that can no longer find a partner. combine is then given nil.
func LeftJoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(L, *R) T, c codec.Codec[T]) *Stream[T] {
	return joinStreams(name, left, right, within, leftJoiner(combine), c)
}

// OuterJoinStreams is [LeftJoinStreams] for the events of both sides.
func OuterJoinStreams[L, R, T any](name string, left *Stream[L], right *Stream[R], within Within, combine func(*L, *R) T, c codec.Codec[T]) *Stream[T] {
	return joinStreams(name, left, right, within, outerJoiner(combine), c)
}

// A dated event waits for its partners.
type dated[T any] struct {
	at    time.Time
	event T
}

func joinStreams[L, R, T any](name string, l *Stream[L], r *Stream[R], within Within, j joiner[L, R, T], c codec.Codec[T]) *Stream[T] {
	type state = window.JoinState[dated[L], dated[R]]
	l.node.needs(j.given)
	app := l.node.app
	stage := newStage(app, name, window.JoinCodec(datedCodec(l.node.codec), datedCodec(r.node.codec)),
		string(j.kind)+"Streams", within.Before.String(), within.After.String(), describe(l.node.codec), describe(r.node.codec))
	lefts, rights := streamInbox(stage.stage, "left", l), streamInbox(stage.stage, "right", r)
	if within.Grace >= 0 {
		within.Grace += stage.lateBy
	}
	stage.lateBy = within.Grace
	if j.kind != inner { // an event is known to have no partner only when its time is long past
		stage.lateBy += max(within.Before, within.After) + time.Millisecond
	}
	out := newNode(stage.lineage(lefts.input, rights.input), c)

	push := func(e goka.Event, at time.Time, l *L, r *R) error {
		out.push(e, message[T]{key: e.Key(), at: at, value: j.combine(l, r)})
		return nil
	}
	spec := window.Join[dated[L], dated[R]]{Before: within.Before, After: within.After, Grace: within.Grace}
	spec.OnMatch = func(e goka.Event, l dated[L], r dated[R]) error {
		if l.at.After(r.at) {
			return push(e, l.at, &l.event, &r.event)
		}
		return push(e, r.at, &l.event, &r.event)
	}
	if j.kind != inner {
		spec.OnUnmatchedLeft = func(e goka.Event, l dated[L]) error { return push(e, l.at, &l.event, nil) }
	}
	if j.kind == outer {
		spec.OnUnmatchedRight = func(e goka.Event, r dated[R]) error { return push(e, r.at, nil, &r.event) }
	}

	buffers, err := window.NewJoiner(spec)
	app.require(err == nil, "stage %s: %w", name, err)
	if err == nil {
		hidden.Set(buffers, true) // an event that is too late to wait for a partner is passed on too
	}
	bind(stage, lefts, func(ctx *goka.Context[state], m message[L]) error {
		return buffers.OnLeft(ctx, dated[L]{m.at, m.value})
	})
	bind(stage, rights, func(ctx *goka.Context[state], m message[R]) error {
		return buffers.OnRight(ctx, dated[R]{m.at, m.value})
	})
	stage.graph.OnTimer(buffers.OnTimer)
	return &Stream[T]{out}
}
