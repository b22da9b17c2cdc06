package flow

import (
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/window"
)

// TopEvents is a stage that keeps each key's first n events by a ranking, in order. Of events that rank equal the
// earlier comes first, and then the one whose bytes are lower. Later steps are told only when the leaders change.
func TopEvents[T any](name string, s *Stream[T], n int, by Ranking[T], options ...StageOption) *Table[[]T] {
	c := formatOf[[]T](topEventsCodec[T](s.outlet.format))
	return tableOf[[]T](topEvents(name, s.outlet, newPodium(s.outlet, name, n, by.ranking), c, options))
}

func topEvents(name string, events *outlet, p podium, c *format, options []StageOption) result {
	s := newStage(events.app, name, "TopEvents", p.String(), c.description)
	in := s.takeStream("in", events)
	out := s.result(c, in)
	in.takeRuns(out)
	in.newPartial = (&contest{podium: p, format: in.format}).newPartial
	in.bind(func(f *frame.Frame, m message) {
		first, ok := parseState(f, parseLeaders)
		add := func(m message) (leads bool) {
			first, leads = p.addEvent(first, m)
			return leads
		}
		if ok && in.each(f, m, add) {
			out.setLeaders(f, first)
		}
	})
	return in.expireSums(out, options)
}

// addEvent forgets those that no longer lead, since no event is ever taken back.
func (p podium) addEvent(l leaders, m message) (kept leaders, changed bool) {
	c := contender{p.rank(m.value), []byte(collections.Int64Key(m.at.UnixMilli())), m.encoded}
	if len(l) > 0 && c.compare(l[len(l)-1]) >= 0 && !p.hasRoom(l, c) {
		kept, others := p.cut(l) // a deploy may have lowered the places
		return kept, len(others) > 0
	}
	kept, _ = p.cut(l.with(c))
	return kept, true
}

// TopWindows is [TopEvents] for each window, of any kind. Its grace and its results are those of [AggregateWindows].
func TopWindows[T any](name string, s *Stream[T], windows window.Windows, grace time.Duration, n int, by Ranking[T]) Windowed[T, []T] {
	var c codec.Codec[[]T] = topEventsCodec[T](s.outlet.format)
	w := newPodium(s.outlet, name, n, by.ranking).windowing(s.outlet.format, windows, grace, formatOf(resultCodec[[]T]{formatOf(c)}))
	updates, final, late, table := w.addStage(name, s.outlet)
	return Windowed[T, []T]{&Stream[window.Result[[]T]]{updates}, &Stream[window.Result[[]T]]{final}, &Stream[T]{late}, goka.NewTable(table, window.Codec(c))}
}

// windowing has leaders as its aggregates, so their events are decoded only for a result.
func (p podium) windowing(events *format, windows window.Windows, grace time.Duration, results *format) windowing {
	w := windowing{operator: "TopWindows", windows: windows, grace: grace, results: results}
	w.aggregates = &format{
		description: p.String() + ", " + results.description, codec: results.codec,
		encode: func(l any) ([]byte, error) { return as[leaders](l).encode() },
		decode: func(data []byte) (any, error) { return parseLeaders(data) },
	}
	w.aggregates.survival.Always = true
	if _, followEachOther := windows.SpanOf(time.UnixMilli(1)); followEachOther {
		w.newPartial = (&contest{p, events, windows}).newPartial
	}
	w.add = func(l any, m message) any {
		kept, _ := p.addEvent(as[leaders](l), m)
		return kept
	}
	if window.Count[message](windows, grace).Merge != nil { // other windows refuse one
		w.merge = func(earlier, later any) any {
			all := append(as[leaders](earlier), as[leaders](later)...)
			slices.SortFunc(all, contender.compare)
			kept, _ := p.cut(all)
			return kept
		}
	}
	w.newResult = func(span window.Span, l any, replaces []window.Span) (payload, error) {
		aggregate, err := as[leaders](l).encode()
		if err != nil {
			return payload{}, err
		}
		result := payload{encoded: encodeResult(aggregate, span, replaces), format: results}
		result.value, err = results.decode(result.encoded)
		return result, err
	}
	return w
}
