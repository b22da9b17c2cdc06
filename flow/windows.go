package flow

import (
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/window"
)

// Windowed holds the results of [AggregateWindows].
type Windowed[T, A any] struct {
	// Updates has a result for each window that an event was added to, with that event's time.
	Updates *Stream[window.Result[A]]

	// Final has one result for each window, when it closes. Its event time is the window's last millisecond.
	Final *Stream[window.Result[A]]

	// Late has the events that have missed a window. They still count in any others that are open.
	Late *Stream[T]

	// Open is the topic of each key's open windows, for a view or for goka.Local.
	Open goka.Table[window.State[A]]
}

// AggregateWindows is a stage that sums up each key's events in windows. [window.Count] makes the
// aggregation for counting. Its On handlers must be nil, since the streams of [Windowed] take their place.
func AggregateWindows[T, A any](name string, s *Stream[T], spec window.Aggregation[T, A], c codec.Codec[A]) Windowed[T, A] {
	app := s.node.app
	app.require(spec.OnUpdate == nil && spec.OnClose == nil && spec.OnLate == nil,
		"stage %s: use the streams Updates, Final and Late in place of the aggregation's On handlers", name)
	stage := newStage(app, name, window.Codec(c), "AggregateWindows", spec.Windows.String(), describe(c))
	in := streamInbox(stage.stage, "in", s)
	byArrival := hidden.Get[bool](spec.Windows) // such windows take no grace
	if !byArrival && spec.Grace >= 0 {
		spec.Grace += stage.lateBy
		stage.lateBy = spec.Grace
	}
	from, results := stage.lineage(in.input), resultCodec(c)
	updates, final, late := newNode(from, results), newNode(from.along("final"), results), newNode(from.along("late"), s.node.codec)

	spec.OnUpdate, spec.OnLate = pushTo(updates), pushTo(late)
	spec.OnClose = func(e goka.Event, result window.Result[A]) error {
		final.push(e, message[window.Result[A]]{key: e.Key(), at: result.End.Add(-time.Millisecond), value: result})
		return nil
	}
	aggregator, err := window.NewAggregator(spec)
	app.require(err == nil, "stage %s: %w", name, err)
	bind(stage, in, func(ctx *goka.Context[window.State[A]], m message[T]) error {
		return aggregator.OnMessage(ctx, m.value)
	})
	stage.graph.OnTimer(aggregator.OnTimer)
	return Windowed[T, A]{&Stream[window.Result[A]]{updates}, &Stream[window.Result[A]]{final}, &Stream[T]{late}, stage.table}
}

func pushTo[T any](to *node[T]) func(goka.Event, T) error {
	return func(e goka.Event, value T) error {
		to.push(e, messageOf(e, value))
		return nil
	}
}
