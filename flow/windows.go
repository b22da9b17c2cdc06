package flow

import (
	"sync"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

// Windowed holds the results of [AggregateWindows]. Those that no step takes are not computed.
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
	s.outlet.app.require(spec.OnUpdate == nil && spec.OnClose == nil && spec.OnLate == nil,
		"stage %s: use the streams Updates, Final and Late in place of the aggregation's On handlers", name)
	w := windowing{operator: "AggregateWindows", windows: spec.Windows, grace: spec.Grace, maxOpen: spec.MaxOpen, aggregates: formatOf(c)}
	w.results = formatOf(resultCodec[A]{w.aggregates})
	w.newResult = func(span window.Span, aggregate any, replaces []window.Span) (payload, error) {
		return payload{value: window.Result[A]{Span: span, Value: as[A](aggregate), Replaces: replaces}}, nil
	}
	if add := spec.Add; add != nil {
		aggregates := w.aggregates
		w.add = func(aggregate any, m message) any {
			return add(as[A](aggregates.settled(aggregate, &m)), as[T](m.value))
		}
	}
	if idOf := spec.Distinct; idOf != nil {
		w.operator, w.distinct = "AggregateWindows of distinct ids", func(m message) string { return idOf(as[T](m.value)) }
	}
	if spec.Merge != nil {
		w.merge = eraseFold(spec.Merge)
	}
	updates, final, late, table := w.addStage(name, s.outlet)
	return Windowed[T, A]{&Stream[window.Result[A]]{updates}, &Stream[window.Result[A]]{final}, &Stream[T]{late}, goka.NewTable(table, window.Codec(c))}
}

// A windowing is an aggregation with its types erased.
type windowing struct {
	operator            string
	windows             window.Windows
	grace               time.Duration
	maxOpen             int
	add                 func(aggregate any, m message) any
	merge               fold
	distinct            func(message) string
	newPartial          func() topology.Partial // may be nil
	aggregates, results *format
	newResult           func(span window.Span, aggregate any, replaces []window.Span) (payload, error)
}

func (w windowing) addStage(name string, events *outlet) (updates, final, late *outlet, table string) {
	s := newStage(events.app, name, w.operator, w.windows.String(), w.aggregates.description)
	s.needsCodec(w.aggregates)
	in := s.takeStream("in", events)
	if !w.windows.ByArrival() && w.grace >= 0 {
		w.grace += s.allowForEarlier()
		s.lateBy = w.grace
	}
	s.datesAhead = w.windows.EndWithin()
	from := s.provenance(in)
	updates = newOutlet(from.with(edge{fansOut: w.windows.Overlap()}), w.results)
	// Sliding windows close in bulk while no step takes them, so the first firing after a deploy that adds one can report many.
	final = newOutlet(from.with(edge{fansOut: w.windows.Slide()}).along("final"), w.results)
	late = newOutlet(from.along("late"), events.format)

	checked, err := w.aggregator(updates, final, late)
	s.app.require(err == nil, "stage %s: %w", name, err)
	if err == nil {
		s.room = frame.RoomOf(checked)
	}
	inUse := sync.OnceValue(func() *window.Aggregator[message, any] { // by then all steps have been added
		aggregator, _ := w.aggregator(updates, final, late)
		return aggregator
	})
	state := window.Codec[any](w.aggregates)
	bindContext(in, state, func(ctx *goka.Context[window.State[any]], m message) error {
		offerRun(in, ctx, func(m message) message { return m })
		return inUse().OnMessage(ctx, m)
	})
	in.mayMerge = func() topology.Merging {
		if len(updates.steps) > 0 || w.windows.Slide() || w.windows.ByArrival() || w.merge != nil && !w.aggregates.survival.Always {
			return topology.InOrder
		}
		if len(late.steps) > 0 {
			return topology.ByKey
		}
		return in.combining(true)
	}
	in.newPartial = w.newPartial
	bindTimers(s, state, func(ctx *goka.Context[window.State[any]], timer goka.Timer) error { return inUse().OnTimer(ctx, timer) })
	return updates, final, late, s.table()
}

// aggregator computes only the results that some step takes. One event that is out of order can update thousands of sliding windows.
func (w windowing) aggregator(updates, final, late *outlet) (*window.Aggregator[message, any], error) {
	spec := window.Aggregation[message, any]{Windows: w.windows, Grace: w.grace, MaxOpen: w.maxOpen, Add: w.add, Merge: w.merge, Distinct: w.distinct}
	push := func(to *outlet, e goka.Event, at time.Time, r window.Result[any]) error {
		result, err := w.newResult(r.Span, r.Value, r.Replaces)
		if err == nil {
			to.pushFrom(e, message{key: e.Key(), at: at, payload: result})
		}
		return err
	}
	if len(updates.steps) > 0 {
		spec.OnUpdate = func(e goka.Event, r window.Result[any]) error { return push(updates, e, e.EventTime(), r) }
	}
	if len(final.steps) > 0 {
		spec.OnClose = func(e goka.Event, r window.Result[any]) error { return push(final, e, r.End.Add(-time.Millisecond), r) }
	}
	spec.OnLate = func(e goka.Event, m message) error {
		late.pushFrom(e, m)
		return nil
	}
	return window.NewAggregator(spec)
}

type resultCodec[A any] struct{ aggregates *format }

func (c resultCodec[A]) describe() string { return "windows of " + c.aggregates.description }

func (c resultCodec[A]) Encode(r window.Result[A]) ([]byte, error) {
	aggregate, err := c.aggregates.Encode(r.Value)
	return encodeResult(aggregate, r.Span, r.Replaces), err
}

func (c resultCodec[A]) Decode(data []byte) (window.Result[A], error) {
	encoded, span, replaces, err := parseResult(data)
	if err != nil {
		return window.Result[A]{}, err
	}
	aggregate, err := c.aggregates.Decode(encoded)
	return window.Result[A]{Span: span, Value: as[A](aggregate), Replaces: replaces}, err
}
